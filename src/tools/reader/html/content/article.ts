// Cuts a news story or a blog post down to its text, with the summary and the byline that stand above it.
import {
  ancestry,
  childrenOf,
  type Element,
  holds,
  isElement,
  type Node,
  nameOf,
  outermost,
  removeAll,
} from "../dom.js";
import { coreOf } from "./core.js";
import { hasReplies, isMadeOfEntries } from "./entries.js";
import type { Genre } from "./genre.js";
import { isByline, isComments, isReference, isTechnical } from "./labels.js";
import { prune } from "./prune.js";
import { measure, type SizeOf } from "./sizes.js";

const SHORTEST_ARTICLE = 200;
const UNDECLARED = { shortest: 1000, shareOfProse: 0.6 };

const following = (node: Node): Node | undefined =>
  node.nextSibling ?? (node.parentNode ? following(node.parentNode) : undefined);

/** What lies between the headline and the core. Nothing, unless the headline comes first and is outside the core. */
function leadOf(core: Element, headline: Element): Element[] {
  const aroundCore = new Set<Node>(ancestry(core));
  const lead: Element[] = [];
  for (let node = following(headline); node; ) {
    if (node === core) return lead;
    if (isElement(node) && !aroundCore.has(node)) lead.push(node);
    node = aroundCore.has(node) ? (node.firstChild ?? undefined) : following(node);
  }
  return [];
}

const belongsInLead = (element: Element): boolean =>
  /^(?:h[2-6]|p|img)$/.test(nameOf(element)) || isByline(element) || isReference(element);

/** Breadcrumbs and the names of sections, where the core holds its own headline. */
function removeAboveHeadline(core: Element, headline: Element, sizeOf: SizeOf): void {
  const path = ancestry(headline);
  for (const inner of path.slice(0, Math.max(path.indexOf(core), 0))) {
    const siblings = childrenOf(inner.parentNode ?? core);
    const above = siblings.slice(0, siblings.indexOf(inner));
    removeAll(above.filter((each) => sizeOf(each).prose === 0 && !holds(each, isReference)));
  }
}

/** For a page that does not say what it is: one long, signed text, with nothing that a manual or a thread has. */
function looksLikeArticle(body: Element, core: Element, sizeOf: SizeOf): boolean {
  const { prose } = sizeOf(core);
  const isOfOtherKind = (element: Element): boolean =>
    isTechnical(element) || isReference(element) || (isComments(element) && sizeOf(element).prose > 0);
  return (
    prose >= Math.max(UNDECLARED.shortest, UNDECLARED.shareOfProse * sizeOf(body).prose) &&
    holds(body, isByline) &&
    !holds(body, isOfOtherKind)
  );
}

function leavesCodeOut(body: Element, core: Element): boolean {
  const isCode = (element: Element): boolean => nameOf(element) === "pre";
  return outermost(body, (element) => element === core || isComments(element) || isCode(element)).some(isCode);
}

/** Undefined, with the page untouched, if it turns out to be no article. */
export function articleIn(body: Element, headline: Element | undefined, { kind, isStory }: Genre): Element | undefined {
  const sizeOf = measure(body);
  const core = coreOf(body, headline, sizeOf);
  if (sizeOf(core).prose < SHORTEST_ARTICLE || !(kind === "article" || looksLikeArticle(body, core, sizeOf)))
    return undefined;
  if (isMadeOfEntries(core, sizeOf) || hasReplies(body, sizeOf, isStory)) return undefined;
  if (core !== body && leavesCodeOut(body, core)) return undefined;

  if (headline) {
    const start = core.firstChild;
    for (const part of leadOf(core, headline))
      if (sizeOf(part).prose > 0 || holds(part, belongsInLead)) start?.before(part);
    removeAboveHeadline(core, headline, sizeOf);
  }
  prune(core);
  return core;
}
