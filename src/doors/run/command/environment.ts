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

/** With capture, a server inside is reached directly, and so is the machine's localhost where a rule allows that. */
const LOCALHOST = "localhost,.localhost,127.0.0.1,0.0.0.0,::1";

export interface Captured {
  /** Set if our DNS may make addresses up. */
  readonly madeUpRange: string | undefined;
}

/** A samehost inside would ask the proxy for an address, which no name rule matches. Its direct connections have names. */
function forCapture({ madeUpRange }: Captured, inherited: Environment): Record<string, string> {
  const ranges = [inherited[SETTINGS.fakeIpRanges.variable], madeUpRange].filter(Boolean).join(",");
  return {
    no_proxy: LOCALHOST,
    NO_PROXY: LOCALHOST,
    npm_config_noproxy: LOCALHOST,
    [SETTINGS.upstreamProxy.variable]: "none",
    ...(madeUpRange && { [SETTINGS.fakeIpRanges.variable]: ranges }),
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
