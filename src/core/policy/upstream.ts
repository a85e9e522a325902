import { ConfigError } from "../errors.js";
import type { Host } from "../url/host.js";
import { readTarget, type Scheme } from "../url/target.js";
import { splitHostPort } from "../url/text.js";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface UpstreamProxy extends Host {
  readonly scheme: Scheme | "socks";
  readonly port: number;
  /** As bytes. It is a function so that printing a policy or a route cannot show the password. */
  readonly login: () => { user: Buffer; password: Buffer } | undefined;
}

/** What a proxy variable names, if we cannot use it. That stops only the connections that would go through it. */
export interface UnusableProxy {
  readonly scheme: "unusable";
  readonly reason: string;
}

export type UpstreamProxies = Readonly<Record<Scheme, UpstreamProxy | UnusableProxy | undefined>>;

export const NO_PROXIES: UpstreamProxies = { http: undefined, https: undefined };

const SOCKS_PORT = 1080;

function percentDecodeBytes(text: string): Buffer {
  const bytes = Buffer.from(text).toString("latin1");
  const decoded = bytes.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return Buffer.from(decoded, "latin1");
}

// No error here repeats the URL, which may hold a password.
function readProxyUrl(url: string): UpstreamProxy {
  const [, web, socks, userinfo, rest = ""] =
    /^(?:(https?)|(socks(?:5h?)?)):\/\/(?:([^/?#]*)@)?(.*)$/is.exec(url) ?? [];
  const target = readTarget(`${web ?? "http"}://${rest}`);
  if (typeof target === "string" || target.resource.length > 1) {
    throw new ConfigError(
      'must be an http, https or socks5 proxy with no path, such as "http://user:password@proxy.example:3128". ' +
        'Percent-encode "/", "?" and "#" in a password.',
    );
  }
  const [, user = "", password = ""] = /^([^:]*):?(.*)$/s.exec(userinfo ?? "") ?? [];
  const login = userinfo ? { user: percentDecodeBytes(user), password: percentDecodeBytes(password) } : undefined;
  const { host, ip, rooted } = target;
  const port = socks && !/^\d/.test(splitHostPort(rest)[1]) ? SOCKS_PORT : target.port;
  return { scheme: socks ? "socks" : target.scheme, host, ip, rooted, port, login: () => login };
}

/** The first of these variables that is set, lower case before upper. */
export function findVariable(environment: Environment, ...names: string[]): [name: string, value: string] | undefined {
  for (const name of names.flatMap((each) => [each, each.toUpperCase()])) {
    const value = Object.hasOwn(environment, name) && environment[name]?.trim();
    if (value) return [name, value];
  }
  return undefined;
}

function proxyFromEnvironment(scheme: Scheme, environment: Environment): UpstreamProxies[Scheme] {
  const found = findVariable(environment, `${scheme}_proxy`, "all_proxy");
  if (!found) return undefined;
  const [name, value] = found;
  try {
    return readProxyUrl(value.includes("://") ? value : `http://${value}`);
  } catch (error) {
    const reason = `${name} ${(error as ConfigError).message} To ignore it, set the upstream proxy to "none".`;
    return { scheme: "unusable", reason };
  }
}

export function readUpstreamProxy(value: unknown, environment: Environment): UpstreamProxies {
  if (value === "none") return NO_PROXIES;
  if (value === "env") {
    return { http: proxyFromEnvironment("http", environment), https: proxyFromEnvironment("https", environment) };
  }
  if (typeof value !== "string") throw new ConfigError('must be "env", "none" or a URL such as "http://proxy:3128".');
  const proxy = readProxyUrl(value.trim());
  return { http: proxy, https: proxy };
}
