// A page that only sends its reader on, by <meta http-equiv="refresh"> or the Refresh header.
import { upTo } from "../../../core/url/text.js";
import { attribute, type Document, type Element, named, textLength } from "./dom.js";
import { parseHtml } from "./parse.js";

/** Room for a notice such as "This page has moved. Click here if you are not redirected." */
const LONGEST_NOTICE = 400;
const LONGEST_WAIT_SECONDS = 10;

/** The HTML standard's "shared declarative refresh steps". */
const DIRECTIVE = /^\s*([\d.]+)(?![^\s;,])\s*(?:[;,]\s*)?(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))/is;

interface Refresh {
  readonly seconds: number;
  /** As it is written, since resolving it could hide an ambiguous spelling from the guard. */
  readonly reference: string;
  readonly target: string;
}

/** Those in <noscript> count, as no script is run. In the head, the parser leaves that element's content as text. */
function metasOf({ documentElement, body }: Document): Element[] {
  const root = documentElement ?? body;
  const unparsed = named(root.firstElementChild ?? root, "noscript")
    .map(({ textContent }) => textContent)
    .find((text) => /refresh/i.test(text));
  const parsed = unparsed === undefined ? null : parseHtml(unparsed).documentElement;
  return [...named(root, "meta"), ...(parsed ? named(parsed, "meta") : [])];
}

/** The refresh that leads to another http(s) page. */
export function declaredRefresh(document: Document, url: string, header: string): Refresh | undefined {
  const meta = metasOf(document).find((element) => attribute(element, "http-equiv").toLowerCase() === "refresh");
  const [, seconds, ...forms] = DIRECTIVE.exec(header || attribute(meta, "content")) ?? [];
  const reference = forms.join("").trim();
  const target = URL.parse(reference, url)?.href ?? "";
  const leadsAway = /^https?:/.test(target) && upTo(target, /#/) !== url;
  return leadsAway ? { seconds: Number.parseInt(seconds ?? "", 10) || 0, reference, target } : undefined;
}

/** Whether the tidied body has nothing to read but a notice of the refresh. */
export function isOnlyRefresh(body: Element, { seconds, target }: Refresh): boolean {
  const length = textLength(body);
  if (length > LONGEST_NOTICE) return false;
  if (length === 0 || named(body, "a").some((link) => attribute(link, "href") === target)) return true;
  // A slide show or a status page also refreshes, and has something of its own to show.
  return seconds <= LONGEST_WAIT_SECONDS && named(body, "img").length === 0;
}
