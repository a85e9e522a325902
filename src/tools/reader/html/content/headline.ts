import { type Element, named, oneLine } from "../dom.js";
import type { Genre } from "./genre.js";

/** A page's only <h1> is its headline, unless it is as short as a site's name. */
const LONGEST_SITE_NAME = 25;

/** Letters and digits alone, since a site may write a title's quotes and dashes in two ways. */
const bare = (text: string): string => text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "");

/** A `<title>` usually adds the site's name to the headline, and a first `<h1>` may be that name alone. */
export function headlineOf(body: Element, declared: string, { kind, sharedTitle }: Genre): Element | undefined {
  const headings = named(body, "h1");
  if (declared === "") return headings[0];
  const opensTitle = (heading: Element): boolean => {
    const text = oneLine(heading.textContent);
    return text !== "" && declared.startsWith(text) && /^\s*(?:[-|_–—·•:»]|$)/.test(declared.slice(text.length));
  };
  if (kind !== "article") return headings.find(opensTitle);
  const titles = [declared, sharedTitle].map((title) => bare(title.slice(0, 1000)));
  const isMostOfTitle = (heading: Element): boolean => {
    const text = bare(heading.textContent);
    return titles.some((title) => title.includes(text) && text.length > title.length / 2);
  };
  const only =
    headings.length === 1 && bare(headings[0]?.textContent ?? "").length > LONGEST_SITE_NAME ? headings[0] : undefined;
  return [...headings, ...named(body, "h2")].find(isMostOfTitle) ?? headings.find(opensTitle) ?? only;
}
