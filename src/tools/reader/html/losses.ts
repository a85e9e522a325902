// What Readability left out of a page, found by comparing the two texts.
import { type Element, isElement, type Node, named, nameOf, oneLine, proseLength, textLength } from "./dom.js";

/** A shorter text could be a menu's as well as the article's. */
const SHORTEST_PROSE = 20;
const FEWEST_ENTRIES = 3;
const LONGEST_ENTRY = 1000;
const LONGEST_LEAD = 600;

interface Run {
  readonly text: string;
  readonly isLink: boolean;
}

function runsOf(node: Node, isLink = false, runs: Run[] = []): Run[] {
  const text = node.nodeName === "#text" ? oneLine(node.textContent) : "";
  if (text) runs.push({ text, isLink });
  for (let child = node.firstChild; child; child = child.nextSibling) {
    runsOf(child, isLink || nameOf(node) === "a", runs);
  }
  return runs;
}

export const textsOf = (article: Element): Set<string> => new Set(runsOf(article).map(({ text }) => text));

const isKeptProse = ({ text, isLink }: Run, kept: Set<string>): boolean =>
  !isLink && text.length >= SHORTEST_PROSE && kept.has(text);

/** Of search results or a blog's front page, Readability keeps the summaries and drops the linked titles between them. */
export function isListing(region: Element, kept: Set<string>): boolean {
  let entries = 0;
  let length = 0;
  let startsEntry = true;
  for (const run of runsOf(region)) {
    if (run.isLink && !kept.has(run.text)) startsEntry = true;
    if (!isKeptProse(run, kept)) continue;
    if (startsEntry) entries++;
    startsEntry = false;
    length += run.text.length;
  }
  return entries >= FEWEST_ENTRIES && length <= entries * LONGEST_ENTRY;
}

function following(node: Node): Node | undefined {
  return node.nextSibling ?? (node.parentNode ? following(node.parentNode) : undefined);
}

/** What was dropped between the headline and the first paragraph: a summary, a date, a price. */
export function lostLead(region: Element, kept: Set<string>): Element[] {
  const [headline] = named(region, "h1");
  const lead: Element[] = [];
  let node = headline && following(headline);
  while (node) {
    const runs = runsOf(node);
    if (runs.some((run) => isKeptProse(run, kept))) {
      if (isElement(node)) node = node.firstChild ?? undefined;
      else return lead.reduce((sum, part) => sum + textLength(part), 0) <= LONGEST_LEAD ? lead : [];
      continue;
    }
    // A row of sharing links stays out.
    if (isElement(node) && !runs.some(({ text }) => kept.has(text)) && 2 * proseLength(node) > textLength(node)) {
      lead.push(node);
    }
    node = following(node);
  }
  return [];
}
