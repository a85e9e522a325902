import { parseIpv4 } from "../address/ip.js";
import { type AmbiguityCode, hostMovingFault, MAX_NAME_LENGTH, MAX_URL_LENGTH } from "./faults.js";
import { bracketed, type Host, readHost } from "./host.js";
import { canonicalResource } from "./resource.js";
import { defaultPort, parsePort, schemeOf, splitHostPort, upTo } from "./text.js";

export type Scheme = "http" | "https";

/** A URL that has only one reading. */
export interface Target extends Host {
  readonly scheme: Scheme;
  readonly port: number;
  /** Path, query and fragment as written. They may hold secrets, so never log them. */
  readonly resource: string;
  /** The result of `canonicalUrl`, if it has had to be worked out already. */
  readonly canonical?: string;
}

// Lower-case ASCII labels, the last of which starts with a letter, and no port: nearly every real URL.
const PLAIN_ORIGIN =
  /https?:\/\/(?:(?!xn--)[a-z0-9_-]{1,63}\.)*(?!xn--)[a-z][a-z0-9_-]{0,62}(?=$|[/?#][^\0-\x1f\x7f]*$)/y;
// Most of the rest: a service on an IPv4 address.
const PLAIN_ADDRESS = /^(https?):\/\/([0-9.]{7,15}):([1-9][0-9]{0,4})([/?#][^\0-\x1f\x7f]*)?$/;

function readPlainAddress(url: string): Target | undefined {
  const match = PLAIN_ADDRESS.exec(url);
  if (!match) return undefined;
  const host = match[2] as string;
  const ip = parseIpv4(host);
  const port = Number(match[3]);
  if (ip === undefined || port > 65_535) return undefined;
  return { scheme: match[1] as Scheme, host, ip, rooted: false, port, resource: match[4] ?? "" };
}

/** A shortcut for the commonest shapes of URL. Where it gives a target, `readAnyTarget` gives the same one. */
export function readPlainTarget(url: string): Target | undefined {
  if (url.length > MAX_URL_LENGTH) return undefined;
  PLAIN_ORIGIN.lastIndex = 0;
  if (!PLAIN_ORIGIN.test(url)) return readPlainAddress(url);
  const isHttps = url[4] === "s";
  const start = isHttps ? "https://".length : "http://".length;
  const end = PLAIN_ORIGIN.lastIndex;
  if (end - start > MAX_NAME_LENGTH) return undefined;
  const scheme = isHttps ? "https" : "http";
  const host = url.slice(start, end);
  return { scheme, host, ip: undefined, rooted: false, port: isHttps ? 443 : 80, resource: url.slice(end) };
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
  if (hostText.includes("%")) return "percent-encoded-host";
  if (/\p{White_Space}/u.test(hostText)) return "whitespace-in-host";
  const port = portText === "" ? defaultPort(scheme) : parsePort(portText);
  if (port === undefined) return "invalid-port";
  const host = readHostOf(hostText);
  if (typeof host === "string") return host;
  const resource = afterScheme.slice(2 + authority.length);
  return { scheme, host: host.host, ip: host.ip, rooted: host.rooted, port, resource };
}

/** What a `Host` header should say. */
export function authorityOf({ scheme, host, rooted, port }: Target): string {
  return `${bracketed(host)}${rooted ? "." : ""}${port === defaultPort(scheme) ? "" : `:${port}`}`;
}

export function canonicalUrl(target: Target): string {
  return target.canonical ?? `${target.scheme}://${authorityOf(target)}${canonicalResource(target.resource)}`;
}
