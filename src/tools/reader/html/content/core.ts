// Finds the element that holds an article's text.
import { ancestry, childrenOf, type Element, nameOf } from "../dom.js";
import { isArticleBody, isBesideArticle, isCaption, isComments } from "./labels.js";
import type { Size, SizeOf } from "./sizes.js";

/** How likely the article is to lie in an element so labelled. Wrappers often have misleading names. */
const WEIGHT = { beside: 0.3, comments: 0.1, declared: 1.3 };
/** A child with this share of its parent's worth is the article, and the rest of the parent is what surrounds it. */
const MOST = 0.8;
const TEASER = { shortestTitle: 15, longestSummary: 350 };
const PART_OF_TEXT = /^(?:p|[oud]l|blockquote|pre|section)$/;

const worthOf = ({ prose, menus }: Size): number => prose - menus / 2;

/** Another page's linked title, with a line or two of summary. */
function isTeaser(element: Element, sizeOf: SizeOf): boolean {
  const { prose, menus } = sizeOf(element);
  return menus >= TEASER.shortestTitle && prose > 0 && prose <= TEASER.longestSummary;
}

/** The smallest element that holds most of the page's paragraphs, and few of its menus. */
export function coreOf(body: Element, headline: Element | undefined, sizeOf: SizeOf): Element {
  const aroundHeadline = new Set(ancestry(headline));
  /** What each element adds to the worth of its parent. */
  const shares = new Map<Element, number>();
  let best = { element: body, worth: 0, score: 0 };

  function weightOf(element: Element): number {
    if (element === body || aroundHeadline.has(element)) return 1;
    if (isComments(element)) return WEIGHT.comments;
    return isBesideArticle(element) || isCaption(element) || isTeaser(element, sizeOf) ? WEIGHT.beside : 1;
  }

  function visit(element: Element, outerWeight: number): number {
    let worth = worthOf(sizeOf(element));
    const weight = sizeOf(element).text > 0 ? weightOf(element) : 1;
    for (const child of childrenOf(element)) worth += visit(child, outerWeight * weight) - worthOf(sizeOf(child));
    const score = worth * outerWeight * weight * (worth > 0 && isArticleBody(element) ? WEIGHT.declared : 1);
    if (score > best.score) best = { element, worth, score };
    shares.set(element, weight < 1 ? 0 : worth);
    return weight < 1 ? 0 : worth;
  }

  function narrowed(element: Element): Element {
    const children = childrenOf(element);
    const main = children.find((child) => (shares.get(child) ?? 0) >= MOST * best.worth);
    // A paragraph beside it, or a second element of its kind, shows that it is only the longest part of the text.
    const isPart = (other: Element): boolean =>
      other !== main && (shares.get(other) ?? 0) > 0 && (PART_OF_TEXT.test(nameOf(other)) || isSameKind(other, main));
    return main && !children.some(isPart) && !/^(?:p|[oud]l|table)$/.test(nameOf(main)) ? narrowed(main) : element;
  }

  visit(body, 1);
  return best.score > 0 ? narrowed(best.element) : body;
}

const isSameKind = (one: Element, other: Element | undefined): boolean =>
  one.hasAttribute("class") && one.getAttribute("class") === other?.getAttribute("class");
