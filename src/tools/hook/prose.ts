// URLs in text that a model wrote. They are kept as written, because that is what the tool will get.

import { upTo, visiblePart } from "../../core/url/text.js";
import { floorCandidates, PUNCTUATION } from "../scan/authority.js";

/** After `/` or `=` inside a URL, another is a part of its path or query. */
const NEXT_URL = /(?<![/=])(?=https?:[/\\])/i;
const FIRST_URL = /https?:[/\\]|(?<![a-z])https?:(?=[0-9[]|[\w-]{1,63}[.:]\w|localhost)/i;

/** Drops a sentence's punctuation from the end of a host, unless more of a host could follow it. */
function withoutPunctuation(url: string): string {
  const opening = /^[a-z]+:[/\\]*/i.exec(url)?.[0] ?? "";
  const authority = upTo(url.slice(opening.length), /[/?#]/);
  let host = upTo(upTo(authority, PUNCTUATION), authority.startsWith("[") ? /\*/ : /[*\]]/);
  if (/[@\\]|[.\u3002\uff0e\uff61]\w/.test(authority.slice(host.length))) return url;
  if (opening.length + authority.length < url.length && host === authority) return url;
  for (let count = 0; count < 3; count++) host = host.replace(/[.:\u3002]$/, "");
  return host === "" ? "" : opening + host;
}

export function urlsInProse(text: string): string[] {
  return text.split(/[^\S\ufeff]+/).flatMap((word) => {
    const start = word.search(FIRST_URL);
    return start < 0 ? [] : word.slice(start).split(NEXT_URL).map(withoutPunctuation).filter(Boolean);
  });
}

/** Whether a URL parser would take the text for an http(s) URL, whatever follows. */
export function startsAsUrl(text: string): boolean {
  return /^https?:[/\\]*[^\s/\\]/i.test(visiblePart(text).replace(/[\t\n\r]+/g, ""));
}

/** The URL that is the whole of the text, or the URLs if it is a list of them. */
export function wholeUrls(text: string): string[] {
  if (!startsAsUrl(text)) return [];
  const items = text.trim().split(/\s+|,(?=https?:)/i);
  if (items.every(startsAsUrl)) return items.length > 1 ? items : [text];
  // A space before any query starts a sentence, unless a `..` takes it out of the path again.
  const beforeQuery = upTo(text.trim(), /[?#]/);
  if (beforeQuery.includes(" ") && !/[/\\](?:\.|%2e){2}/i.test(beforeQuery)) return [];
  // Once the host has ended, no further line can move it.
  const [first = ""] = items;
  if (!/^https?:\/\/[^/?#]+[/?#]/i.test(first)) return [text];
  const laterLines = text
    .trim()
    .split(/[\r\n]+/)
    .slice(1)
    .map((line) => line.trim());
  return [first, ...laterLines.filter((line) => startsAsUrl(line) && !line.includes(" "))];
}

/** Where a client would go if it took the text for a URL of any scheme, though it may be a sentence. */
export function leadingOrigins(text: string): string[] {
  const [, scheme, authority] = /^\s*([a-z][a-z0-9+.-]{0,30}):\/\/([^/?#]{1,1000})/i.exec(text) ?? [];
  return authority ? floorCandidates(authority, scheme).map(({ url }) => url) : [];
}
