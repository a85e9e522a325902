const isSpace = (code: number): boolean => code === 0x20 || (code >= 0x09 && code <= 0x0d);

/** Strips space, tab, LF, VT, FF and CR. `trim` takes more than that, and an anchored pattern is quadratic. */
export function trimSpace(text: string): string {
  let start = 0;
  let end = text.length;
  while (start < end && isSpace(text.charCodeAt(start))) start++;
  while (end > start && isSpace(text.charCodeAt(end - 1))) end--;
  return text.slice(start, end);
}

/** The trimmed text of a string or a `URL`, and undefined for anything else. */
export function urlText(input: unknown): string | undefined {
  if (typeof input === "string") return trimSpace(input);
  try {
    const href: unknown = input instanceof URL ? input.href : undefined;
    return typeof href === "string" ? trimSpace(href) : undefined;
  } catch {
    return undefined;
  }
}

export function schemeOf(url: string): string | undefined {
  const end = url.search(/[^a-z0-9+.-]/i);
  return url[end] === ":" && /^[a-z]/i.test(url) ? url.slice(0, end).toLowerCase() : undefined;
}

/** The text before the first match of `pattern`, or all of it. */
export function upTo(text: string, pattern: RegExp): string {
  const end = text.search(pattern);
  return end < 0 ? text : text.slice(0, end);
}

const FIRST_VISIBLE = /[^\p{Cc}\p{Cf}\p{White_Space}\p{Default_Ignorable_Code_Point}]/u;

/** The text without the invisible characters at its start, which some parser or other skips. */
export function visiblePart(text: string): string {
  // The pattern takes a millisecond to compile, which the hook would pay at every call.
  return /^[!-~]/.test(text) ? text : text.slice(upTo(text, FIRST_VISIBLE).length);
}

export const afterUserinfo = (authority: string): string => authority.slice(authority.lastIndexOf("@") + 1);

/** Splits at the first colon outside leading brackets. The port is empty if there is none. */
export function splitHostPort(authority: string): [host: string, port: string] {
  const close = authority.startsWith("[") ? authority.indexOf("]") : 0;
  const colon = close < 0 ? -1 : authority.indexOf(":", close);
  return colon < 0 ? [authority, ""] : [authority.slice(0, colon), authority.slice(colon + 1)];
}

export function parsePort(text: string): number | undefined {
  const port = /^[0-9]+$/.test(text) ? Number(text) : 0;
  return port >= 1 && port <= 65_535 ? port : undefined;
}

export function defaultPort(scheme: string): number | undefined {
  if (scheme === "http" || scheme === "ws") return 80;
  return scheme === "https" || scheme === "wss" ? 443 : undefined;
}
