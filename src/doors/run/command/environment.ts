import { SETTINGS } from "../../../config/settings.js";
import type { Environment } from "../../../core/policy/upstream.js";

const STANDARD = ["http_proxy", "https_proxy", "all_proxy"];

/** npm prefers these to its .npmrc, and that to the standard variables. */
const NPM = ["npm_config_proxy", "npm_config_https_proxy"];

/** Variables that name a proxy or a bypass list. `TRUST_PROXY` and `GOPROXY` mean something else, and stay. */
const PROXY_SETTINGS = [
  /^(?:https?|all|no|ftps?|wss?|socks5?|(?:no_)?grpc|rsync)_proxy$/i,
  /^(?:p?npm_config|yarn|global_agent|pip|cargo)_(?:https?[_-]|no[_-]?)?proxy$/i,
  new RegExp(`^(?:${SETTINGS.upstreamProxy.variable}|${SETTINGS.noProxy.variable})$`, "i"),
];

const isProxySetting = (name: string): boolean => PROXY_SETTINGS.some((pattern) => pattern.test(name));

/** The `user:password@host` of a proxy URL. */
const loginOf = (url: string): string[] => /[^/]+@[^/:@]+/.exec(url.trim()) ?? [];

export interface Captured {
  /** Hosts that need no proxy, so that traffic to a server inside does not pass through samehost. */
  readonly direct: readonly string[];
  /** Set if our DNS may make addresses up. */
  readonly madeUpRange: string | undefined;
}

/** A samehost inside would ask the proxy for an address, which no name rule matches. Its direct connections have names. */
function forCapture({ direct, madeUpRange }: Captured, inherited: Environment): Record<string, string> {
  const { upstreamProxy, fakeIpRanges } = SETTINGS;
  const ranges = [inherited[fakeIpRanges.variable], madeUpRange].filter(Boolean).join(",");
  return {
    ...Object.fromEntries(["no_proxy", "NO_PROXY", "npm_config_noproxy"].map((name) => [name, direct.join(",")])),
    [upstreamProxy.variable]: "none",
    ...(madeUpRange && { [fakeIpRanges.variable]: ranges }),
  };
}

/** Our environment, with every proxy setting leading to `proxyUrl` and no trace of the proxy that we use ourselves. */
export function environmentFor(proxyUrl: string, inherited: Environment, captured?: Captured): Record<string, string> {
  const variables = Object.entries(inherited).map(([name, value = ""]) => [name, value] as const);
  const logins = variables.flatMap(([name, value]) => (isProxySetting(name) ? loginOf(value) : []));
  const kept = variables.filter(
    ([name, value]) => !isProxySetting(name) && !logins.some((login) => value.includes(login)),
  );
  const proxies = [...STANDARD, ...STANDARD.map((name) => name.toUpperCase()), ...NPM];
  return {
    ...Object.fromEntries([...kept, ...proxies.map((name) => [name, proxyUrl])]),
    no_proxy: "",
    NO_PROXY: "",
    // npm takes an empty variable for unset, and would fall back on the list in .npmrc.
    npm_config_noproxy: "none.invalid",
    NODE_USE_ENV_PROXY: "1",
    ...(captured && forCapture(captured, inherited)),
  };
}
