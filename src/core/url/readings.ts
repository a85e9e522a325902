// The floor's lenient reading: every host that some client could find in a string. It errs towards finding more.
import { formatIp, type Ip } from "../address/ip.js";
import { decodings, percentDecode } from "./decodings.js";
import { type AmbiguityCode, hostMovingFault, MAX_URL_LENGTH } from "./faults.js";
import { decodeLabel, encodeLabels, indexOfNonHost, mapDeviations, mapLabels, NON_ASCII } from "./idna.js";
import { RECENT } from "./idna2003.js";
import { looseIps } from "./loose-ip.js";
import { readTarget } from "./target.js";
import { afterUserinfo, defaultPort, parsePort, schemeOf, splitHostPort, upTo, visiblePart } from "./text.js";

export interface Reading {
  readonly host: string;
  readonly ip: Ip | undefined;
  readonly rooted: boolean;
  /** Undefined where clients could make any port of it. */
  readonly port: number | undefined;
}

/** Schemes that hold another URL and load it. Java skips `url:`. */
const WRAPPERS = /^(?:(?:view-source|blob|filesystem|jar|url): *)+/i;
/** Browsers also stop at a backslash, and C at a NUL. */
const AUTHORITY_ENDS = [/[/?#]/, /[/?#\\]/, /[/?#\0]/];
/** Go dials this machine when the host is empty, or decodes to nothing. */
const NO_HOST = "0.0.0.0";

/** The URL as a forgiving client sees it. */
function forgiven(url: string): string {
  return visiblePart(url.replace(/[\t\n\r]+/g, "")).replace(WRAPPERS, "");
}

/** Such a name has a reading for each release of Python, those to come included, so they cannot all be judged. */
function hasUnsettledName(text: string): boolean {
  if (!/[%\x80-\uffff]/.test(text)) return false;
  return [...authorityStarts(text)].some(([rest]) => {
    const host = afterUserinfo(upTo(rest, /[/?#]/));
    return RECENT.test(percentDecode(host)) && typeof readTarget(`http://${host}`) === "string";
  });
}

function locatingFault(url: string, text: string): AmbiguityCode | undefined {
  const scheme = schemeOf(text);
  if (scheme !== undefined && defaultPort(scheme) !== undefined) {
    return hostMovingFault(url, text.slice(scheme.length + 1));
  }
  // Without a scheme a host could hide past the limit. Only an inline document may be that long.
  return url.length > MAX_URL_LENGTH && scheme !== "data" && scheme !== "about" ? "url-too-long" : undefined;
}

/** The fault that puts a trimmed URL in the floor whatever its host, if any. */
export function floorFault(url: string): AmbiguityCode | undefined {
  const text = forgiven(url.slice(0, MAX_URL_LENGTH));
  return locatingFault(url, text) ?? (hasUnsettledName(text) ? "ambiguous-idn" : undefined);
}

function withoutTrailingDots(host: string): string {
  let end = host.length;
  while (host[end - 1] === ".") end--;
  return host.slice(0, end);
}

/** Some libraries decode a label and encode it again, which makes `example` of `xn--example-`. */
const unmask = (label: string): string => decodeLabel(label) ?? label;

function* readName(mapped: string, port: number | undefined): Generator<Reading> {
  const name = withoutTrailingDots(mapped);
  if (name === "") return;
  const unmasked = name.includes("xn--") ? mapLabels(name, unmask) || NO_HOST : name;
  for (const form of new Set([name, mapDeviations(name), unmasked])) {
    const ips = looseIps(withoutTrailingDots(form));
    for (const ip of ips) yield { host: formatIp(ip), ip, rooted: false, port };
    // In the digits of another script it is an address to Java, and a name to the rest.
    if ((ips.length > 0 && !NON_ASCII.test(form)) || form.includes(":")) continue;
    yield { host: withoutTrailingDots(encodeLabels(form.split("."))), ip: undefined, rooted: name !== mapped, port };
  }
}

function* readWholeAndCut(host: string, port: number | undefined): Generator<Reading> {
  const visible = visiblePart(host);
  yield* readName(visible, port);
  for (const form of new Set([visible, mapDeviations(visible)])) {
    const cut = indexOfNonHost(form);
    // A client that ends the host early never gets to the port.
    if (cut > 0) yield* readName(form.slice(0, cut), undefined);
  }
}

function readPort(text: string, fallback: number | undefined): number | undefined {
  // `+80`, `8_0` and `80x` are each a port to someone. A placeholder with no digit is a port to no one.
  return /\p{Nd}/u.test(text) ? parsePort(text) : fallback;
}

function* readHostAndPort(text: string, fallback: number | undefined): Generator<Reading> {
  const open = text.indexOf("[");
  if (open >= 0) {
    // Python takes what is between brackets, wherever they stand and whatever it is.
    const inside = upTo(text.slice(open + 1), /]/);
    const port = readPort(text.slice(open + inside.length + 2).replace(/^:/, ""), fallback);
    if (inside.includes(":")) yield* readName(upTo(visiblePart(inside), /[^0-9a-fx:.\p{Nd}]/u), port);
    else yield* readWholeAndCut(inside || NO_HOST, port);
  }
  if (open === 0) return;
  const [host, portText] = splitHostPort(text);
  yield* readWholeAndCut(host, readPort(portText, fallback));
  if (!portText.includes(":")) {
    if (host === "") yield* readName(NO_HOST, readPort(portText, fallback));
    return;
  }
  // Go and PHP split at the last colon, which leaves an IPv6 address that had no brackets.
  for (const bare of [text, text.slice(0, text.lastIndexOf(":"))]) yield* readName(upTo(bare, /%/), undefined);
}

/** Where the authority could start, with the scheme if there is one. */
function* authorityStarts(text: string): Generator<[rest: string, scheme: string | undefined]> {
  const scheme = schemeOf(text);
  const slashes = /^(?:[^/?#\\]*:[/\\]+|[/\\]{2,})/.exec(text)?.[0];
  const isLocalFile = scheme === "file" && slashes?.endsWith("///");
  if (slashes !== undefined && !isLocalFile) yield [text.slice(slashes.length), scheme];
  const slashless = /^(?:https?|wss?|ftp):(?![/\\])/i.exec(text)?.[0];
  if (slashless !== undefined) yield [text.slice(slashless.length), scheme];
  // curl takes `host:port` and `user:password@host` for what they are, though both look as if they had a scheme.
  const hasNoHost = scheme !== undefined && /^[^.:]*:(?![0-9])[^@]*$/.test(upTo(text, /[/?#]/));
  if (!hasNoHost) yield [text, "http"];
}

/** curl ends the userinfo at the first `@`, which matters where the others are in an IPv6 address's zone. */
function hostParts(authority: string): string[] {
  const afterFirst = authority.slice(authority.indexOf("@") + 1);
  return /^(?:\[|%5b)/i.test(afterFirst) ? [afterUserinfo(authority), afterFirst] : [afterUserinfo(authority)];
}

/** Every host that some client could read from a trimmed URL. */
export function readingsOf(url: string): Reading[] {
  const target = readTarget(url);
  if (typeof target !== "string") return [target];

  const readings = new Map<string, Reading>();
  const bounded = url.slice(0, MAX_URL_LENGTH);
  // Not all forgive: to curl a wrapper is a scheme, and urllib3 leaves a tab for `inet_aton` to stop at.
  const texts = new Set([forgiven(bounded), visiblePart(bounded)]);
  for (const [rest, scheme] of [...texts].flatMap((text) => [...authorityStarts(text)])) {
    const authorities = new Set(AUTHORITY_ENDS.flatMap((end) => hostParts(upTo(rest, end))));
    for (const decoded of [...authorities].flatMap((authority) => [...decodings(authority)])) {
      // Decoding can bring out new delimiters, which a client that parses twice would obey.
      for (const text of new Set([decoded, afterUserinfo(upTo(decoded, /[/?#\\]/))])) {
        for (const reading of readHostAndPort(text, defaultPort(scheme ?? ""))) {
          readings.set(`${reading.port} ${reading.rooted} ${reading.host}`, reading);
        }
      }
    }
  }
  return [...readings.values()];
}
