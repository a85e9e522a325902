import type { Converted } from "../job.js";
import { type Document, type Element, HEADINGS, named, oneLine } from "./dom.js";
import { mainContent } from "./extract.js";
import { toMarkdown } from "./markdown.js";
import { parseHtml } from "./parse.js";
import { tidy } from "./tidy.js";

/** A `<title>` usually adds the site's name to the headline, and a first `<h1>` may be that name alone. */
function titleOf(document: Document, declared: string): string {
  const headlines = named(document.body, "h1").map(({ textContent }) => oneLine(textContent));
  if (declared === "") return headlines[0] ?? "";
  const leading = headlines.find((text) => text !== "" && declared.startsWith(text));
  return leading && /^\s*(?:[-|_–—·•:»]|$)/.test(declared.slice(leading.length)) ? leading : declared;
}

function removeRepeatedTitle(content: Element, title: string): void {
  const [first] = named(content, ...HEADINGS);
  if (first && oneLine(first.textContent) === title) first.remove();
}

export function htmlToMarkdown(html: string, url: string): Converted {
  const document = parseHtml(html);
  const declared = oneLine(document.title);
  // A frameset has no body.
  if (!document.body) return { title: declared, content: "" };
  tidy(document, url);
  const title = titleOf(document, declared);
  const content = mainContent(document);
  removeRepeatedTitle(content, title);
  return { title, content: toMarkdown(content) };
}
