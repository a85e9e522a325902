// Finds the main content. Readability is good at articles, but drops parts of manuals and forums, so its result is checked.
import { articleOf, isArticle } from "./article.js";
import {
  attribute,
  countDescendants,
  type Document,
  type Element,
  named,
  nameOf,
  outermost,
  proseLength,
  textLength,
} from "./dom.js";
import { isListing, lostLead, textsOf } from "./losses.js";
import { isLayout } from "./table.js";

const SHORTEST_CONTENT = 140;
const SHARE_OF_PROSE = { main: 0.6, body: 0.3 };
/** Readability is quadratic in an element's children, and a page this long is mostly content anyway. */
const MOST_ELEMENTS = 10_000;

const countCodeAndTables = (element: Element): number =>
  named(element, "pre").length +
  named(element, "table").filter((table) => named(table, "th").length > 0 || !isLayout(table)).length;

const hasRole = (element: Element, name: string, role: string): boolean =>
  nameOf(element) === name || attribute(element, "role") === role;

function declaredMain(body: Element): Element | undefined {
  const [main, another] = outermost(body, (element) => hasRole(element, "main", "main"));
  return main && !another && textLength(main) >= SHORTEST_CONTENT ? main : undefined;
}

function withoutNavigation(region: Element): Element {
  const navigation = outermost(region, (element) => hasRole(element, "nav", "navigation"));
  const rest = navigation.reduce((length, element) => length - textLength(element), textLength(region));
  if (rest >= SHORTEST_CONTENT) for (const element of navigation) element.remove();
  return region;
}

export function mainContent(document: Document): Element {
  const main = declaredMain(document.body);
  if (!isArticle(document)) return main ? withoutNavigation(main) : document.body;
  if (countDescendants(document.body) > MOST_ELEMENTS) return withoutNavigation(main ?? document.body);

  const region = withoutNavigation((main ?? document.body).cloneNode(true));
  const article = articleOf(document);
  if (!article) return region;
  const kept = textsOf(article);
  const isWhole =
    proseLength(article) >= SHARE_OF_PROSE[main ? "main" : "body"] * proseLength(region) &&
    countCodeAndTables(article) >= countCodeAndTables(region) &&
    !isListing(region, kept);
  if (!isWhole) return region;
  const start = article.firstChild;
  for (const part of lostLead(region, kept)) {
    const block = document.createElement("div");
    block.appendChild(part);
    start?.before(block);
  }
  return article;
}
