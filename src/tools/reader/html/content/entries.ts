// Threads and listings often call themselves articles. Their shape gives them away.
import { ancestry, attribute, childrenOf, type Element, HEADINGS, holds, named, nameOf, outermost } from "../dom.js";
import { isByline, isComments, isReply, kindOf } from "./labels.js";
import type { SizeOf } from "./sizes.js";

/** Less than this is a button or a count. */
const LONGEST_COUNTER = 10;
const POST = /^(?:post|message|comment|answer|reply)[_-]?\d*$/i;

const isCalledPost = (element: Element): boolean =>
  `${attribute(element, "class")} ${attribute(element, "id")}`.split(/\s+/).some((name) => POST.test(name));

const isLink = (element: Element): boolean => nameOf(element) === "a";

/** A post is signed or dated, and an entry of a listing has a title that is a link. */
function isEntry(element: Element, sizeOf: SizeOf): boolean {
  if (/^(?:p|figure|blockquote)$/.test(nameOf(element))) return false;
  const isLinked = (heading: Element): boolean => sizeOf(heading).menus > 0;
  if (isCalledPost(element) && holds(element, isLink)) return true;
  if (nameOf(element) === "li" && element.firstElementChild && isLinked(element.firstElementChild)) return true;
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
    const isReplyToModel = (inner: Element): boolean => kindOf(inner) === kindOf(model) && isCalledPost(inner);
    if (isCalledPost(model) && outermost(model, isReplyToModel).some((inner) => holds(inner, isByline))) return true;
    const entries = entriesLike(model, sizeOf);
    const prose = entries.reduce((sum, entry) => sum + sizeOf(entry).prose, 0);
    // Two parts of a page's layout may look alike too, but they are rarely each an <article> or called a post.
    const arePosts =
      isCalledPost(model) ||
      /^(?:article|li) |post|message|comment|answer/i.test(kindOf(model)) ||
      outermost(model, isComments).some((comment) => sizeOf(comment).prose > sizeOf(model).prose / 2);
    return entries.length >= (arePosts ? 2 : 3) && prose >= 0.7 * sizeOf(core).prose;
  });
}

/** Whether someone has answered the text. The form for doing so is no answer, and nor are the comments on a story. */
export function hasReplies(body: Element, sizeOf: SizeOf, isStory: boolean): boolean {
  // A name stands on a line of its own, unlike a link in the rules for commenting.
  const isSigned = (element: Element): boolean => sizeOf(element).menus > 0 || holds(element, isByline);
  const isWritten = (element: Element): boolean =>
    sizeOf(element).text > sizeOf(element).links && isSigned(element) && named(element, "form").length === 0;
  const isSkipped = (element: Element): boolean => isStory && isComments(element);
  const isAnswer = (element: Element): boolean =>
    (isReply(element) || (isComments(element) && sizeOf(element).text > LONGEST_COUNTER)) && isWritten(element);
  return outermost(body, (each) => isSkipped(each) || isAnswer(each)).some((each) => !isSkipped(each));
}
