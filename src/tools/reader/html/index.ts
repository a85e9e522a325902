import type { Converted } from "../job.js";
import { mainContent } from "./content/extract.js";
import { genreOf } from "./content/genre.js";
import { headlineOf } from "./content/headline.js";
import { type Element, HEADINGS, named, oneLine } from "./dom.js";
import { toMarkdown } from "./markdown.js";
import { parseHtml } from "./parse.js";
import { declaredRefresh, isOnlyRefresh } from "./refresh.js";
import { tidy } from "./tidy.js";

function removeRepeatedTitle(content: Element, title: string): void {
  const [first] = named(content, ...HEADINGS);
  if (first && oneLine(first.textContent) === title) first.remove();
}

export function htmlToMarkdown(html: string, url: string, refreshHeader = ""): Converted {
  const document = parseHtml(html);
  const declared = oneLine(document.title);
  // A frameset has no body.
  if (!document.body) return { title: declared, content: "" };
  const refresh = declaredRefresh(document, url, refreshHeader);
  const genre = genreOf(document.documentElement ?? document.body, url);
  tidy(document, url);
  if (refresh && isOnlyRefresh(document.body, refresh)) return { title: "", content: "", refresh: refresh.reference };
  const headline = headlineOf(document.body, declared, genre);
  const title = headline ? oneLine(headline.textContent) : declared;
  const content = mainContent(document.body, headline, genre);
  removeRepeatedTitle(content, title);
  return { title, content: toMarkdown(content) };
}
