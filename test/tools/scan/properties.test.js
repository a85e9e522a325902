import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { scanCode } from "../../../src/tools/scan/index.js";
import { runs } from "../../support/fuzz.js";

const hex = (character, width) => character.charCodeAt(0).toString(16).padStart(width, "0");
const octal = (character) => character.charCodeAt(0).toString(8).padStart(3, "0");
const ESCAPES = [(c) => c, (c) => c, (c) => `\\x${hex(c, 2)}`, (c) => `\\u${hex(c, 4)}`];
const quoted = (open, close, escapes) => ({ open, close, escapes });

/** The ways in which each language writes a piece of a string, joins two pieces, and uses the result. */
const SYNTAX = {
  javascript: {
    quotes: [
      quoted('"', '"', [...ESCAPES, (c) => `\\${octal(c)}`]),
      quoted("'", "'", [...ESCAPES, (c) => `${c}\\\n`]),
      quoted("`", "`", [...ESCAPES, (c) => `\\u{${hex(c, 1)}}`, (c) => `\${"${c}"}`]),
    ],
    joins: ["+", " +\n ", " /* ' */ + ", ' + // "\n'],
    use: (value) => `const r = /['"]/g;\nawait fetch(${value});`,
    holds: (code) => `run(${JSON.stringify(code)})`,
  },
  python: {
    quotes: [
      quoted('"', '"', [...ESCAPES, (c) => `\\${octal(c)}`]),
      quoted("'''", "'''", [...ESCAPES, (c) => `\\U${hex(c, 8)}`]),
      quoted("f'", "'", [...ESCAPES, (c) => `{"${c}"}`]),
      quoted('r"', '"', [(c) => c]),
    ],
    joins: [" ", "\n  ", " + ", " # it's\n", " \\\n"],
    use: (value) => `s = '#'\nget(${value})`,
    holds: (code) => `run(${JSON.stringify(code)})`,
  },
  shell: {
    quotes: [
      quoted("", "", [(c) => c, (c) => `\\${c}`]),
      quoted('"', '"', [(c) => c, (c) => `${c}\\\n`]),
      quoted("'", "'", [(c) => c]),
      quoted("$'", "'", [...ESCAPES, (c) => `\\${octal(c)}`]),
    ],
    joins: ["", "\\\n", '""'],
    use: (value) => `echo "it's" # "\ncurl -s ${value} | cat`,
    holds: (code) => `run '${code.replaceAll("'", "'\\''")}'`,
  },
};

const languages = fc.constantFrom(...Object.keys(SYNTAX));
const choices = fc.infiniteStream(fc.noBias(fc.nat(999)));

/** Writes a URL in pieces, with a random quote, escape and join at each step. */
function spell(url, language, stream) {
  const { quotes, joins, use } = SYNTAX[language];
  const pick = (list) => list[stream.next().value % list.length];
  let value = "";
  for (let start = 0; start < url.length; ) {
    const piece = url.slice(start, start + pick([1, 2, 5, 9, 40]));
    const { open, close, escapes } = pick(quotes);
    value += `${start > 0 ? pick(joins) : ""}${open}${[...piece].map((c) => pick(escapes)(c)).join("")}${close}`;
    start += piece.length;
  }
  return use(value);
}

const METADATA = fc.constantFrom(
  "http://169.254.169.254/latest",
  "https://metadata.google.internal",
  "ws://[fd00:ec2::254]:80/",
  "http://0xa9fea9fe/",
);
const ORDINARY = fc.constantFrom("http://localhost:3000/a", "https://example.com", "https://169.example.com/254");

describe.each(Object.keys(SYNTAX))("%s", (language) => {
  const codes = async (source) => (await scanCode(source, { language, floor: true })).map(({ code }) => code);

  test("a metadata URL is found under any escapes and joins", async () => {
    const property = fc.asyncProperty(METADATA, choices, async (url, stream) => {
      const source = spell(url, language, stream);
      expect(await codes(source), source).toEqual(["metadata"]);
    });
    await fc.assert(property, runs(300));
  });

  test("it is found in a string that holds code of any language", async () => {
    const property = fc.asyncProperty(METADATA, languages, choices, async (url, inner, stream) => {
      const source = SYNTAX[language].holds(spell(url, inner, stream));
      expect(await codes(source), source).toContain("metadata");
    });
    await fc.assert(property, runs(300));
  });

  test("an ordinary URL passes under the same escapes and joins", async () => {
    const property = fc.asyncProperty(ORDINARY, choices, async (url, stream) => {
      const source = spell(url, language, stream);
      expect(await codes(source), source).toEqual([]);
    });
    await fc.assert(property, runs(300));
  });

  test("any text is scanned without an error, and each finding points into it", async () => {
    const tokens = [..."\"'`\\/#${}()[]<>+,;:@%!-= \n\r\t\0\ufffc", '"""', "f", "<<A", "A", "\\u{", "\\N{", "\\x"];
    const words = [
      "http:",
      "http://",
      "169.254.169.254",
      "localhost",
      "curl ",
      "nc ",
      "sh -c ",
      "$(",
      "${",
      "/dev/tcp/",
    ];
    const unit = fc.oneof(
      fc.constantFrom(...tokens),
      fc.constantFrom(...words),
      fc.string({ unit: "binary", maxLength: 2 }),
    );
    const property = fc.asyncProperty(
      fc.string({ unit, maxLength: 60, size: "max" }),
      fc.boolean(),
      async (source, floor) => {
        const lines = source.split(/\r\n?|\n/);
        for (const { line, column, code } of await scanCode(source, { language, floor })) {
          expect(code).not.toMatch(/internal-error|script-too/);
          expect(column).toBeLessThanOrEqual(lines[line - 1].length + 1);
        }
      },
    );
    await fc.assert(property, runs(1000));
  });
});
