import { parseRange } from "../address/range.js";
import { ConfigError } from "../errors.js";
import type { Rule } from "../rules/rule.js";
import { RuleSet } from "../rules/rule-set.js";
import { type Host, readHostAsBrowser } from "../url/host.js";
import { readTarget, type Scheme, type Target } from "../url/target.js";
import { readList, within } from "../validate.js";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface UpstreamProxy extends Host {
  readonly scheme: Scheme;
  readonly port: number;
  /** The `Proxy-Authorization` value. It is a function so that printing a policy or a route cannot show it. */
  readonly authorization: () => string | undefined;
}

export type UpstreamProxies = Readonly<Partial<Record<Scheme, UpstreamProxy>>>;

function percentDecodeBytes(text: string): Buffer {
  const bytes = Buffer.from(text).toString("latin1");
  const decoded = bytes.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return Buffer.from(decoded, "latin1");
}

// No error here repeats the URL, which may hold a password.
function readProxyUrl(url: string): UpstreamProxy {
  const [, scheme = "", userinfo, rest = ""] = /^(https?:\/\/)(?:([^/?#]*)@)?(.*)$/is.exec(url) ?? [];
  const target = readTarget(scheme + rest);
  if (typeof target === "string" || target.resource.length > 1) {
    throw new ConfigError(
      'must be an http or https proxy with no path, such as "http://user:password@proxy.example:3128". ' +
        'Percent-encode "/", "?" and "#" in a password. SOCKS is not supported.',
    );
  }
  const credentials = userinfo && percentDecodeBytes(userinfo.includes(":") ? userinfo : `${userinfo}:`);
  const header = credentials ? `Basic ${credentials.toString("base64")}` : undefined;
  return { ...target, authorization: () => header };
}

/** The first of these variables that is set, lower case before upper. */
function findVariable(environment: Environment, ...names: string[]): [name: string, value: string] | undefined {
  for (const name of names.flatMap((each) => [each, each.toUpperCase()])) {
    const value = environment[name]?.trim();
    if (value) return [name, value];
  }
  return undefined;
}

function proxyFromEnvironment(scheme: Scheme, environment: Environment): UpstreamProxy | undefined {
  const found = findVariable(environment, `${scheme}_proxy`, "all_proxy");
  if (!found) return undefined;
  const [name, value] = found;
  return within(`${name} (set the upstream proxy to "none" to ignore it)`, () =>
    readProxyUrl(value.includes("://") ? value : `http://${value}`),
  );
}

export function readUpstreamProxy(value: unknown, environment: Environment): UpstreamProxies {
  if (value === undefined || value === "none") return {};
  if (value === "env") {
    return { http: proxyFromEnvironment("http", environment), https: proxyFromEnvironment("https", environment) };
  }
  if (typeof value !== "string") throw new ConfigError('must be "env", "none" or a URL such as "http://proxy:3128".');
  const proxy = readProxyUrl(value.trim());
  return { http: proxy, https: proxy };
}

/** As in curl, an entry covers its subdomains, and one with a port or a wildcard matches nothing. */
function readNoProxyEntry(entry: string): Rule[] {
  const range = parseRange(entry)?.range;
  if (range) return [{ range, port: undefined }];
  const host = readHostAsBrowser(entry.replace(/^\./, ""));
  if (typeof host === "string" || host.ip !== undefined) return [];
  return [{ name: host.host, itself: true, subdomains: true, port: undefined }];
}

/** Returns the test of whether a target skips the proxy. Address entries match literals only. */
export function readNoProxy(value: unknown, environment: Environment): (target: Target) => boolean {
  const given = value === undefined ? (findVariable(environment, "no_proxy")?.[1] ?? "") : value;
  const list = typeof given === "string" ? given : readList(given, "corp.example", String).join(",");
  if (list.trim() === "*") return () => true;
  const rules = new RuleSet(list.split(/[\s,]+/).flatMap(readNoProxyEntry));
  return ({ host, ip, port }) => (ip === undefined ? rules.hasName(host, port) : rules.hasAddress(ip, port));
}
