// Threads and listings often call themselves articles. Their shape gives them away.
import { ancestry, childrenOf, type Element, HEADINGS, named, nameOf, outermost } from "../dom.js";
import { isByline, kindOf } from "./labels.js";
import type { SizeOf } from "./sizes.js";

/** A post is signed or dated, and an entry of a listing has a title that is a link. */
function isEntry(element: Element, sizeOf: SizeOf): boolean {
  if (/^(?:p|figure|blockquote)$/.test(nameOf(element))) return false;
  const isLinked = (heading: Element): boolean => sizeOf(heading).menus > 0;
  return outermost(element, isByline).length > 0 || named(element, ...HEADINGS).some(isLinked);
}

function entriesLike(model: Element, sizeOf: SizeOf): Element[] {
  const siblings = model.parentNode ? childrenOf(model.parentNode) : [];
  const alike = siblings.filter((sibling) => kindOf(sibling) === kindOf(model));
  const entries = alike.length > 1 ? alike.filter((sibling) => isEntry(sibling, sizeOf)) : [];
  return entries.includes(model) && entries.length > alike.length / 2 ? entries : [];
}

/** Whether what looks like an article's text is one entry among others like it, or is made of such entries. */
export function isMadeOfEntries(core: Element, sizeOf: SizeOf): boolean {
  const richest = (elements: Element[]): Element | undefined =>
    elements.reduce<Element | undefined>((a, b) => (a && sizeOf(a).prose >= sizeOf(b).prose ? a : b), undefined);
  let deepest = core;
  for (let next = richest(childrenOf(core)); next; next = richest(childrenOf(next))) deepest = next;
  return ancestry(deepest).some((model) => {
    const entries = entriesLike(model, sizeOf);
    const prose = entries.reduce((sum, entry) => sum + sizeOf(entry).prose, 0);
    // Two parts of a page's layout may look alike too, but they are rarely each an <article> or called a post.
    const fewest = /^article|post|message|comment|answer/i.test(kindOf(model)) ? 2 : 3;
    return entries.length >= fewest && prose >= 0.7 * sizeOf(core).prose;
  });
}
