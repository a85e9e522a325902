import { type AmbiguityCode, hostMovingFault, MAX_URL_LENGTH } from "./faults.js";
import { bracketed, type Host, MAX_PLAIN_NAME_LENGTH, PLAIN_NAME, readHost } from "./host.js";
import { canonicalResource } from "./resource.js";
import { defaultPort, parsePort, schemeOf, splitHostPort, upTo } from "./text.js";

export type Scheme = "http" | "https";

/** Exists only as a type. An object literal or a spread cannot have a protected member, so neither is a `Target`. */
declare class ReadStrictly {
  protected readonly isRead: true;
}

/** A URL or an endpoint that has only one reading. Only this file makes one. */
export interface Target extends Host, ReadStrictly {
  readonly scheme: Scheme;
  readonly port: number;
  /** Set where the question is about the name, and `port` is only one of those that are tried. */
  readonly isAnyPort: boolean;
  /** Path, query and fragment as written. They may hold secrets, so never log them. */
  readonly resource: string;
}

function targetOf(scheme: Scheme, { host, ip, rooted }: Host, port: number, resource: string, isAnyPort = false) {
  return { scheme, host, ip, rooted, port, isAnyPort, resource } as Target;
}

const PLAIN_ORIGIN = new RegExp(`https?://${PLAIN_NAME}(?=$|[/?#][^\\0-\\x1f\\x7f]*$)`, "y");

/** A shortcut for the commonest shape of URL. Where it gives a target, `readAnyTarget` gives the same one. */
export function readPlainTarget(url: string): Target | undefined {
  if (url.length > MAX_URL_LENGTH) return undefined;
  PLAIN_ORIGIN.lastIndex = 0;
  if (!PLAIN_ORIGIN.test(url)) return undefined;
  const isHttps = url[4] === "s";
  const start = isHttps ? "https://".length : "http://".length;
  const end = PLAIN_ORIGIN.lastIndex;
  if (end - start > MAX_PLAIN_NAME_LENGTH) return undefined;
  const host = { host: url.slice(start, end), ip: undefined, rooted: false };
  return targetOf(isHttps ? "https" : "http", host, isHttps ? 443 : 80, url.slice(end));
}

/** The strict reading of a trimmed URL. */
export function readTarget(url: string): Target | AmbiguityCode {
  return readPlainTarget(url) ?? readAnyTarget(url);
}

export function readAnyTarget(url: string, readHostOf: typeof readHost = readHost): Target | AmbiguityCode {
  const scheme = schemeOf(url);
  if (scheme === undefined) return "invalid-url";
  if (scheme !== "http" && scheme !== "https") return "unsupported-scheme";
  const afterScheme = url.slice(scheme.length + 1);
  const fault = hostMovingFault(url, afterScheme);
  if (fault) return fault;

  const authority = upTo(afterScheme.slice(2), /[/?#]/);
  if (authority.includes("@")) return "userinfo";
  const [hostText, portText] = splitHostPort(authority);
  const port = portText === "" ? defaultPort(scheme) : parsePort(portText);
  return readPlace(scheme, hostText, port, afterScheme.slice(2 + authority.length), readHostOf);
}

function readPlace(
  scheme: Scheme,
  hostText: string,
  port: number | undefined,
  resource: string,
  readHostOf: typeof readHost,
): Target | AmbiguityCode {
  if (hostText.includes("%")) return "percent-encoded-host";
  if (/\p{White_Space}/u.test(hostText)) return "whitespace-in-host";
  if (port === undefined) return "invalid-port";
  const host = readHostOf(hostText);
  return typeof host === "string" ? host : targetOf(scheme, host, port, resource);
}

/** A host and a port, as a client hands them over. */
export interface Endpoint {
  /** A name or an address. IPv6 may have brackets or not. */
  readonly host: string;
  readonly port: number | string;
  /** Picks the upstream proxy. Default `https`, as for any tunnel. */
  readonly scheme?: Scheme;
}

/** An endpoint's host as it would stand in a URL. */
export const hostTextOf = ({ host }: Endpoint): string =>
  host.includes(":") && !host.startsWith("[") ? `[${host}]` : host;

export function readEndpoint(endpoint: Endpoint): Target | AmbiguityCode {
  const { host, port, scheme } = endpoint;
  if (typeof host !== "string") return "invalid-host";
  if (host.length > MAX_URL_LENGTH) return "url-too-long";
  if (/[\0-\x1f\x7f]/.test(host)) return "control-character";
  if (host.includes("\\")) return "backslash-in-authority";
  if (host.includes("@")) return "userinfo";
  return readPlace(scheme === "http" ? scheme : "https", hostTextOf(endpoint), parsePort(String(port)), "", readHost);
}

/** One of the ports on which a name is tried. */
export function onTrialPort(name: Host, port: number): Target {
  return targetOf(port === 80 ? "http" : "https", name, port, "", true);
}

/** What a `Host` header should say. */
export function authorityOf({ scheme, host, rooted, port }: Target): string {
  return `${bracketed(host)}${rooted ? "." : ""}${port === defaultPort(scheme) ? "" : `:${port}`}`;
}

export function canonicalUrl(target: Target): string {
  return `${target.scheme}://${authorityOf(target)}${canonicalResource(target.resource)}`;
}
