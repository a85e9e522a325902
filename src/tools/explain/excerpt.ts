// The URL as it may be printed: secrets masked, odd characters named, and one character marked.
import type { Layout } from "./layout.js";

export interface Excerpt {
  readonly text: string;
  /** Where in `text` the marked character stands, or the mask that covers it. */
  readonly mark: { readonly start: number; readonly end: number } | undefined;
}

const WIDE = /[\u3041-\u3096\u30a1-\u30fc\u4e00-\u9fff\uac00-\ud7a3]/g;
/** ASCII, and the letters of Latin, Greek and Cyrillic. */
const NARROW = /[ -~]|(?=\p{L})[\xc0-\u024f\u0386-\u052f\u1e00-\u1eff]/u;
/** The marked character is shown even inside a masked part if it is one of these, which no secret consists of. */
const STRUCTURAL = /[\0-\x1f\x7f\\@]/;

/** Anything else could be invisible, pass for another character, or reorder the line. */
function spell(character: string): string {
  if (NARROW.test(character) || character.search(WIDE) === 0) return character;
  return `<U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}>`;
}

/** How many columns of a terminal a piece of an excerpt takes. */
export function widthOf(text: string): number {
  return text.replace(WIDE, "  ").length;
}

export function excerptOf(url: string, layout: Layout, marked: number | undefined): Excerpt {
  const { authorityStart, hostStart, hostEnd } = layout;
  const pieces: string[] = [];
  let markedPiece: number | undefined;
  for (const { 0: character, index } of url.matchAll(/./gsu)) {
    const isShown =
      index < authorityStart ||
      (index >= hostStart && index < hostEnd) ||
      (index === hostStart - 1 && character === "@") ||
      (index === marked && STRUCTURAL.test(character));
    const piece = isShown ? spell(character) : index < hostStart ? "***" : "…";
    if (isShown || pieces.at(-1) !== piece) pieces.push(piece);
    if (index === marked) markedPiece = pieces.length - 1;
  }
  const text = pieces.join("");
  if (marked === undefined) return { text, mark: undefined };
  const start = pieces.slice(0, markedPiece).join("").length;
  return { text, mark: { start, end: start + (pieces[markedPiece ?? pieces.length]?.length ?? 0) } };
}
