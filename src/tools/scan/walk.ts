// Reads a script, and then the code that its strings hold.
import { ANSI_C, addDecoded } from "./escapes.js";
import { lexJavaScript } from "./javascript.js";
import { LANGUAGES, type Language } from "./language.js";
import { MAX_CODE_DEPTH, MAX_READINGS, TooDeep } from "./limits.js";
import { Literal } from "./literal.js";
import { MENTIONS_CLIENT } from "./programs.js";
import { lexPython } from "./python.js";
import { lexShell } from "./shell.js";
import type { Sink } from "./sink.js";
import { type Found, findUrls } from "./urls.js";

const LEXERS: Record<Language, (code: string, sink: Sink) => void> = {
  javascript: lexJavaScript,
  python: lexPython,
  shell: lexShell,
};

/** Gives the offset in the script for one in the code that is being read. */
type Origin = (offset: number) => number;

/** An escape, a piece of a URL, or a join that could make one. */
const PIECE_OF_URL = /\\|[:/"'`]\/|http|["'`][\s)]*\+/i;

/** The languages in which a string could hide a URL from a plain search of its text. */
function languagesToTry(text: string): Language[] {
  const namesClient = MENTIONS_CLIENT.test(text);
  const hasStrings = /["'`]/.test(text) && (namesClient || PIECE_OF_URL.test(text));
  const isCommand = (namesClient && /[\s$<>]/.test(text)) || (hasStrings && /:\/\/[^\s/"']*["']+[\w.]/.test(text));
  return [...(hasStrings ? (["javascript", "python"] as const) : []), ...(isCommand ? (["shell"] as const) : [])];
}

/** Calls `found` with each URL's offset in the script and its readings. Throws `TooDeep` past a limit. */
export function walkScript(
  script: string,
  language: Language | undefined,
  found: Found,
  checkpoint?: () => void,
): void {
  let budget = (script.length + 1000) * MAX_READINGS;
  // Two languages often find the same string, which need be read only once.
  const seen = new Map<number, string>();

  function read(code: string, as: Language, origin: Origin, depth: number, isGuess: boolean): void {
    budget -= code.length;
    if (budget < 0 || depth > MAX_CODE_DEPTH) throw new TooDeep();
    const originOf =
      (literal: Literal): Origin =>
      (index) =>
        origin(literal.offsetOf(index));
    LEXERS[as](code, {
      isGuess,
      text: (literal) => search(literal.text, originOf(literal), depth),
      code: (literal, inner) => read(literal.text, inner, originOf(literal), depth + 1, isGuess),
      host: (literal, candidates) => found(originOf(literal)(0), candidates),
    });
  }

  function search(text: string, origin: Origin, depth: number): void {
    checkpoint?.();
    if (text.length < 3) return;
    findUrls(text, (index, candidates) => found(origin(index), candidates));
    if (/\\[xuU0-7]/.test(text)) {
      // As `printf` or a JSON parser would decode it.
      const decoded = addDecoded(new Literal(), text, 0, ANSI_C);
      findUrls(decoded.text, (index, candidates) => found(origin(decoded.offsetOf(index)), candidates));
    }
    const languages = languagesToTry(text);
    if (languages.length === 0 || seen.get(origin(0)) === text) return;
    if (depth === 0) seen.clear();
    seen.set(origin(0), text);
    for (const guess of languages) read(text, guess, origin, depth + 1, true);
  }

  for (const as of language ? [language] : LANGUAGES) read(script, as, (offset) => offset, 0, false);
}
