// Which parts of an http(s) URL may be shown. A character is hidden if any client, or the person who wrote the URL,
// could mean it as userinfo, path or query.
import type { AmbiguityCode } from "../../core/url/faults.js";
import { splitHostPort, upTo } from "../../core/url/text.js";

/** Offsets into the URL, in order. */
export interface Layout {
  /** Where the scheme and its slashes end. */
  readonly authorityStart: number;
  /** Where the userinfo ends, in its widest sense. This may lie past `authorityEnd`. */
  readonly hostStart: number;
  /** Where the host and port end, in their narrowest sense. */
  readonly hostEnd: number;
  readonly authorityEnd: number;
}

const AT_SIGN = /[@＠﹫]|%40/g;
/** A delimiter, however it is spelled, or a symbol at which some client ends the host. */
const PAST_HOST = /(?<=[ -$&-*,/;-?\\^`{-~＃＆／；？＼﹔﹖﹟﹠﹨]|%(?:2[036f]|3[bf]|5c))/i;
/** With these, clients differ on what the host means, but not on where it is. */
const WELL_DELIMITED: readonly (AmbiguityCode | undefined)[] = [undefined, "non-canonical-ip", "ambiguous-idn"];

function endOfUserinfo(rest: string, authority: string, fault: AmbiguityCode | undefined): number {
  // A password with an unescaped `/`, `?` or `#` ends the authority early, and leaves a piece of itself as the host.
  const lateAtSign = WELL_DELIMITED.includes(fault) ? -1 : rest.lastIndexOf("@");
  const last = [...authority.matchAll(AT_SIGN)].at(-1);
  return Math.max(lateAtSign + 1, last ? last.index + last[0].length : 0);
}

function lengthOfHostAndPort(text: string): number {
  const narrowest = upTo(text, PAST_HOST);
  const [host, port] = splitHostPort(narrowest);
  // In `user:password` with the host left out, the password stands where the port should.
  return /^[+-]?\p{Nd}*[/?#\\]?$/u.test(port) ? narrowest.length : host.length + 1;
}

export function layoutOf(url: string, fault: AmbiguityCode | undefined): Layout {
  const authorityStart = /^[^:]*:[/\\\t\n\r]*/.exec(url)?.[0].length ?? 0;
  const rest = url.slice(authorityStart);
  const authority = upTo(rest, /[/?#]/);
  const userinfo = endOfUserinfo(rest, authority, fault);
  const hostStart = authorityStart + userinfo;
  const hostEnd = hostStart + (userinfo > authority.length ? 0 : lengthOfHostAndPort(rest.slice(userinfo)));
  return { authorityStart, hostStart, hostEnd, authorityEnd: authorityStart + authority.length };
}
