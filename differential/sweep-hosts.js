// The hosts of the Unicode sweep. Every version of Node must make the same list, so nothing here asks Unicode.
import { encodePunycode } from "../dist/core/url/punycode.js";

const [HEBREW, ARABIC] = ["\u05d0", "\u0628"];

/** One character of each bidi class that a label may hold, and the two joiners. */
const BIDI_CLASSES = [..."a\xe9\u05d0\u06281\u06f1\u0661-_\xa1\xa3\u0301\u200c\u200d"];

function* codePoints(step) {
  for (let code = 0x80; code <= 0x10ffff; code += step) {
    if (code >= 0xd800 && code <= 0xdfff) continue;
    const character = String.fromCodePoint(code);
    const labels = [character, `a${character}b`, `a${character}`, HEBREW + character + HEBREW, ARABIC + character];
    for (const label of labels) yield `${label}.example`;
    for (const label of labels.slice(0, 2)) yield `xn--${encodePunycode(label)}.example`;
  }
}

const longer = (labels) => labels.flatMap((label) => BIDI_CLASSES.map((character) => label + character));

/** Each label of up to three classes, before and after labels of either direction. */
function* bidiMixes() {
  const neighbours = [
    "a",
    "1",
    "1a",
    "a1",
    "a-",
    "_a",
    "\xe9",
    "\xa1",
    HEBREW,
    ARABIC,
    `${HEBREW}1`,
    `${ARABIC}\u0661`,
  ];
  for (const label of [...BIDI_CLASSES, ...longer(BIDI_CLASSES), ...longer(longer(BIDI_CLASSES))]) {
    for (const other of neighbours) yield* [`${label}.${other}.example`, `${other}.${label}`];
  }
}

/** Each joiner beside each character of the scripts that have joining letters or viramas. */
function* joiners(step) {
  for (let code = 0x600; code < 0x1f000; code += step) {
    if ((code >= 0x2e00 && code < 0xa800) || (code >= 0xac00 && code < 0x10000) || (code >= 0x12000 && code < 0x1e000))
      continue;
    const character = String.fromCodePoint(code);
    const labels = [`a${character}\u200db`, `${ARABIC}${character}\u200c${ARABIC}`, `${ARABIC}\u200c${character}`];
    for (const label of labels) yield `xn--${encodePunycode(label)}.example`;
  }
}

export function* sweepHosts(step) {
  yield* codePoints(step);
  yield* joiners(step);
  yield* bidiMixes();
}
