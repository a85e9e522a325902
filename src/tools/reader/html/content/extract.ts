// Finds a page's main content. An article is cut down to its text. On any other page, such as a manual, a thread or a
// listing, any part may be what the reader came for, so only the site's frame is taken away.
import type { Element } from "../dom.js";
import { articleIn } from "./article.js";
import { withoutFrame } from "./frame.js";
import type { Genre } from "./genre.js";

export function mainContent(body: Element, headline: Element | undefined, genre: Genre): Element {
  return (genre.kind === "other" ? undefined : articleIn(body, headline, genre)) ?? withoutFrame(body);
}
