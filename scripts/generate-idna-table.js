// Writes src/core/url/idna-table.ts. Needs Python 3.11, whose stringprep module is the reference for IDNA 2003, a Node with
// Unicode 17, and perl 5.34 or later, which knows the age of each character.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const regexes = require("tr46/lib/regexes.js");
const [MAPPED, VALID, MAPPED_TO_SYMBOL, DEVIATION, IGNORED] = [1, 2, 5, 6, 7];

function loadUts46(name) {
  const table = [];
  for (const [span, status, mapping] of require(`${name}/lib/mappingTable.json`)) {
    const [first, last] = Array.isArray(span) ? span : [span, span];
    for (let code = first; code <= last; code++) table[code] = { status, mapping };
  }
  return table;
}

// The oldest table that a supported Node has, and the newest that a client has.
const oldest = loadUts46("tr46-unicode15");
const newest = loadUts46("tr46");

const NAMEPREP = `
import json, stringprep as s, unicodedata as u
out, folded = {}, {}
for code in range(0x80, 0x110000):
    c = chr(code)
    m = "" if s.in_table_b1(c) else u.ucd_3_2_0.normalize("NFKC", s.map_table_b2(c))
    if m and s.map_table_b2(c) != c: folded[code] = s.map_table_b2(c)
    m = m.replace("\\u3002", ".")  # IDNA 2003 splits labels at this dot
    if m != c: out[code] = m
def within(*tables): return [c for c in range(0x110000) if any(getattr(s, "in_table_" + t)(chr(c)) for t in tables)]
print(json.dumps({"mapped": out, "folded": folded, "unassigned": within("a1"), "rtl": within("d1"), "ltr": within("d2"),
    "unknown": [c for c in range(0x110000) if u.category(chr(c)) == "Cn"],
    "prohibited": within("c12", "c22", "c3", "c4", "c5", "c6", "c7", "c8", "c9")}))`;
const nameprep = JSON.parse(execFileSync("python3", ["-c", NAMEPREP], { maxBuffer: 1 << 26 }));
const among = (list) => Set.prototype.has.bind(new Set(list));
const isAfterUnicode32 = among(nameprep.unassigned);

const AGES = String.raw`print join ",", grep { chr !~ /\p{Present_In=13.0}/ } 0 .. 0x10ffff`;
const isAfterUnicode13 = among(
  execFileSync("perl", ["-e", AGES], { maxBuffer: 1 << 26 })
    .toString()
    .split(",")
    .map(Number),
);

function uts46(table, code) {
  const { status, mapping } = table[code];
  if (status === VALID || status === DEVIATION) return String.fromCodePoint(code);
  return status === IGNORED ? "" : status === MAPPED || status === MAPPED_TO_SYMBOL ? mapping : undefined;
}

function isAmbiguous(code) {
  const character = String.fromCodePoint(code);
  const current = uts46(newest, code);
  // IDNA 2003 maps some characters that browsers refuse. U+2024 becomes a dot, but only after the split into labels.
  if (current === undefined) return code in nameprep.mapped;
  const python = nameprep.mapped[code] ?? character;
  // Python folds case with its own, newer Unicode. Java and libidn keep to 3.2.
  const isOld = [...(character + python)].every((each) => !isAfterUnicode32(each.codePointAt(0)));
  // One that only the newest table takes as it stands is invalid, not ambiguous.
  const older = uts46(oldest, code) ?? character;
  return [python, isOld ? python : character, older].some((other) => other !== current);
}

const codes = Array.from({ length: 0x110000 - 0x80 }, (_, index) => index + 0x80);
const isValid = (code) => [oldest, newest].every((table) => [VALID, DEVIATION].includes(table[code].status));
const validAnd = (test) => (code) => isValid(code) && test(String.fromCodePoint(code));
const isUnknownToPython = among(nameprep.unknown);
const decomposed = (code) => String.fromCodePoint(code).normalize("NFD");
const isComposite = (code) => decomposed(code) !== String.fromCodePoint(code);
const isComponent = among(codes.filter(isComposite).flatMap((code) => [...decomposed(code)]));
/** U+0345 has the highest combining class, so it moves behind any other character that has one. */
const isSorted = (character) => `\u0345${character}`.normalize("NFD").endsWith("\u0345");

function isRecent(code) {
  const character = String.fromCodePoint(code);
  if (!isUnknownToPython(code)) return false;
  return isComposite(code) || isComponent(character) || isSorted(character) || character.toLowerCase() !== character;
}

const escaped = (code) => `\\u{${code.toString(16)}}`;

function characterClass(test) {
  const spans = [];
  for (const code of codes.filter(test)) {
    if (spans.at(-1)?.[1] === code - 1) spans.at(-1)[1] = code;
    else spans.push([code, code]);
  }
  return spans.map(([first, last]) => escaped(first) + (last > first ? `-${escaped(last)}` : "")).join("");
}

const DUAL_JOINING = "\u0628";
const joins = (text) => regexes.validZWNJ.test(text);
/** Node 20 to 24 know no joining type for letters added after Unicode 3.2, apart from the Arabic ones up to U+0766. */
const joinsInNode = (test) => (code) => (code <= 0x766 || !isAfterUnicode32(code)) && validAnd(test)(code);
const isVirama = (c) => regexes.combiningClassVirama.test(c) && !isAfterUnicode13(c.codePointAt(0));
const isNonSpacing = (c) => regexes.bidiS3.test(`\u05d0${c}`) && !regexes.bidiS3.test(c);
const classes = {
  VALID: ["May stand in a label under both Unicode 15.0 and 17.0.", isValid],
  AMBIGUOUS: ["IDNA 2003 and some version of UTS 46 map these differently.", isAmbiguous],
  AFTER_UNICODE_3_2: ["IDNA 2003 does not normalise these.", (code) => isValid(code) && isAfterUnicode32(code)],
  AFTER_UNICODE_13: ["Newer than the bidi table of Node 20 to 24.", (code) => isValid(code) && isAfterUnicode13(code)],
  MARK: ["General category M.", validAnd((c) => regexes.combiningMarks.test(c))],
  VIRAMA: ["Combining class 9, as far as Node knows it.", validAnd(isVirama)],
  JOINS_NEXT: ["Joining types L and D.", joinsInNode((c) => joins(`${c}\u200c${DUAL_JOINING}`))],
  JOINS_PREVIOUS: ["Joining types R and D.", joinsInNode((c) => joins(`${DUAL_JOINING}\u200c${c}`))],
  LEFT_TO_RIGHT: ["Bidi class L.", validAnd((c) => regexes.bidiS1LTR.test(c))],
  RIGHT_TO_LEFT: ["Bidi classes R and AL.", validAnd((c) => regexes.bidiS1RTL.test(c))],
  ARABIC_NUMBER: ["Bidi class AN.", validAnd((c) => regexes.bidiS4AN.test(c))],
  EUROPEAN_NUMBER: ["Bidi class EN.", validAnd((c) => regexes.bidiS4EN.test(c))],
  NON_SPACING: ["Bidi class NSM.", validAnd(isNonSpacing)],
  NAMEPREP_UNASSIGNED: ["RFC 3454, table A.1.", isAfterUnicode32],
  NAMEPREP_RECENT: ["Newer than Python 3.11. Later ones fold, sort or compose these.", isRecent],
  NAMEPREP_PROHIBITED: ["RFC 3491, section 5.", among(nameprep.prohibited)],
  NAMEPREP_RIGHT_TO_LEFT: ["RFC 3454, table D.1.", among(nameprep.rtl)],
  NAMEPREP_LEFT_TO_RIGHT: ["RFC 3454, table D.2.", among(nameprep.ltr)],
};

function mappingRuns(map) {
  const runs = [];
  for (const code of codes) {
    const mapping = map(code);
    if (mapping === undefined) continue;
    const to = [...mapping].map((character) => character.codePointAt(0));
    const run = runs.at(-1);
    const follows = run && run.first + run.count === code && run.to.length === to.length;
    if (follows && (to.length === 0 || (to.length === 1 && run.to[0] + run.count === to[0]))) run.count++;
    else runs.push({ first: code, count: 1, to });
  }
  return runs.map(({ first, count, to }) => [first, count, ...to].map((n) => n.toString(36)).join(" ")).join(",");
}

function currentMapping(code) {
  const mapping = uts46(newest, code) ?? nameprep.mapped[code];
  return mapping === String.fromCodePoint(code) ? undefined : mapping;
}

/** Leaves out what today's NFKC does by itself. */
function oldMapping(code) {
  const mapping = nameprep.mapped[code];
  const isNfkc = mapping === String.fromCodePoint(code).normalize("NFKC") && !isAfterUnicode32(code);
  return isNfkc ? undefined : (nameprep.folded[code] ?? mapping);
}

const constant = (name, comment, value) =>
  `/** ${comment} */\nexport const ${name}: string = ${JSON.stringify(value)};\n`;
writeFileSync(
  new URL("../src/core/url/idna-table.ts", import.meta.url),
  [
    "// Generated by scripts/generate-idna-table.js from Unicode's data (© Unicode, Inc., Unicode License v3). Do not edit.",
    "// Each constant but the last two is the inside of a character class, and covers non-ASCII characters only.\n",
    ...Object.entries(classes).map(([name, [comment, test]]) => constant(name, comment, characterClass(test))),
    constant(
      "MAPPINGS",
      "Runs of `first count to...` in base 36: UTS 46's mapping, or IDNA 2003's where UTS 46 has none.",
      mappingRuns(currentMapping),
    ),
    constant(
      "NAMEPREP_MAPPINGS",
      "The same runs for IDNA 2003 as Python has it, before NFKC.",
      mappingRuns(oldMapping),
    ),
  ].join("\n"),
);
