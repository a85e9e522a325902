import { HOLE, type Literal } from "./literal.js";

/** One language's backslash escapes. */
export interface Dialect {
  /** Matches each escape. What it does not match stands for itself. */
  readonly pattern: RegExp;
  readonly letters: Readonly<Record<string, string>>;
}

const COMMON = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
const HEX = "[0-9a-fA-F]";
/** One character of UTF-8, written byte by byte. */
const UTF8 = String.raw`x[c-fC-F]${HEX}(?:\\x[89abAB]${HEX}){1,3}`;
const PYTHON_ESCAPES = String.raw`x${HEX}{2}|u${HEX}{4}|U${HEX}{8}|N\{[\w -]{1,90}\}|[0-7]{1,3}|\r\n|[\r\n\\'"abfnrtv]`;

const dialect = (escapes: string, letters: Dialect["letters"]): Dialect => ({
  pattern: new RegExp(String.raw`\\(?:${escapes})`, "g"),
  letters,
});

export const JAVASCRIPT = dialect(
  String.raw`x${HEX}{2}|u${HEX}{4}|u\{${HEX}+\}|[0-3][0-7]{0,2}|[4-7][0-7]?|\r\n|[^]`,
  COMMON,
);
export const PYTHON = dialect(PYTHON_ESCAPES, { ...COMMON, a: "\x07" });
export const PYTHON_BYTES = dialect(`${UTF8}|${PYTHON_ESCAPES}`, PYTHON.letters);
/** The shell's `$'...'`, and what `printf` makes of its format. */
export const ANSI_C = dialect(String.raw`${UTF8}|x${HEX}{1,2}|u${HEX}{1,4}|U${HEX}{1,8}|[0-7]{1,3}|[\\'"?abeEfnrtv]`, {
  ...PYTHON.letters,
  e: "\x1b",
  E: "\x1b",
});

const DIGIT_NAMES = ["ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE"];
const SIGN_NAMES: Readonly<Record<string, string>> = {
  "FULL STOP": ".",
  "IDEOGRAPHIC FULL STOP": "\u3002",
  COLON: ":",
  SOLIDUS: "/",
  "REVERSE SOLIDUS": "\\",
  "COMMERCIAL AT": "@",
  "HYPHEN-MINUS": "-",
  "PERCENT SIGN": "%",
  "LEFT SQUARE BRACKET": "[",
  "RIGHT SQUARE BRACKET": "]",
};

/** Python's `\N{...}`, for the characters that URLs are made of. Any other is unknown, as a variable is. */
function namedCharacter(fullName: string): string {
  const name = fullName.toUpperCase().replace(/^(?:FULL|HALF)WIDTH /, "");
  const digit = DIGIT_NAMES.indexOf(name.replace(/^.*DIGIT /, ""));
  const letter = /^LATIN (?:SMALL|CAPITAL) LETTER ([A-Z])$/.exec(name)?.[1];
  return digit >= 0 ? String(digit) : (letter?.toLowerCase() ?? SIGN_NAMES[name] ?? HOLE);
}

function decode(sequence: string, { letters }: Dialect): string {
  const kind = sequence.charAt(1);
  if (/[\n\r\u2028\u2029]/.test(kind)) return "";
  if (/[0-7]/.test(kind)) return String.fromCharCode(Number.parseInt(sequence.slice(1), 8));
  if (sequence.length === 2) return letters[kind] ?? kind;
  if (kind === "N") return namedCharacter(sequence.slice(3, -1));
  if (sequence.includes("\\", 1)) return Buffer.from(sequence.replaceAll("\\x", ""), "hex").toString();
  const code = Number.parseInt(sequence.slice(2).replace("{", ""), 16);
  return code <= 0x10ffff ? String.fromCodePoint(code) : HOLE;
}

/** Adds text that stands at `offset` in the code, with its escapes decoded. Without a dialect it is raw. */
export function addDecoded(literal: Literal, raw: string, offset: number, escapes: Dialect | undefined): Literal {
  let done = 0;
  if (escapes && raw.includes("\\")) {
    for (const { 0: sequence, index } of raw.matchAll(escapes.pattern)) {
      literal.add(raw.slice(done, index), offset + done).add(decode(sequence, escapes), offset + index);
      done = index + sequence.length;
    }
  }
  return literal.add(raw.slice(done), offset + done);
}
