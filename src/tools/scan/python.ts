import { Cursor } from "./cursor.js";
import { addDecoded, PYTHON, PYTHON_BYTES } from "./escapes.js";
import { Expression } from "./expression.js";
import { HOLE, Literal } from "./literal.js";
import type { Sink } from "./sink.js";

const BLANK = /[ \t\f]+|\\(?:\r\n?|\n)/y;
const REST_OF_LINE = /[^\r\n]*/y;
const WORD = /[\w\x80-\uffff]+/y;
const QUOTE = /"""|'''|["']/y;
const PREFIX = /^(?:[bftu]|r[bft]?|[bft]r)?$/i;
const PLAIN = /[^\\"'{}\r\n]+/y;
/** In an f-string a backslash does not hide a brace, though `\N{` does. */
const ESCAPE = /\\(?:N\{[\w -]{1,90}\}|\r\n|[^{}])?/y;
const CONSTANT = /(?:"[^"\\\n]{0,256}"|'[^'\\\n]{0,256}'|[0-9]{1,10})(?=\})/y;
const FORMAT_SPEC = /[^{}\r\n]*/y;

/** Reads a replacement field of an f-string, from after its `{`. */
function readField(cursor: Cursor, sink: Sink): void {
  cursor.descend(() => {
    readCode(cursor, sink, true);
    while (cursor.take(FORMAT_SPEC) || cursor.next === "{") {
      if (cursor.skip("{")) readField(cursor, sink);
    }
    cursor.skip("}");
  });
}

/** Reads a string from after its opening quote. One that is never closed ends with its line, or with the code. */
function readString(cursor: Cursor, sink: Sink, prefix: string, quote: string): Literal {
  const escapes = /r/i.test(prefix) ? undefined : /b/i.test(prefix) ? PYTHON_BYTES : PYTHON;
  const hasFields = /[ft]/i.test(prefix);
  const literal = new Literal();
  let start = cursor.at;
  const addUpToHere = () => addDecoded(literal, cursor.code.slice(start, cursor.at), start, escapes);
  for (;;) {
    if (cursor.take(PLAIN) || cursor.take(ESCAPE)) continue;
    const { next, at } = cursor;
    const endsLine = next === "\n" || next === "\r";
    if (next === "" || (endsLine && quote.length === 1) || cursor.code.startsWith(quote, at)) break;
    if (!hasFields || next !== "{") {
      cursor.at++;
      continue;
    }
    addUpToHere();
    if (cursor.skip("{{")) literal.add("{", at);
    else {
      cursor.at++;
      const constant = cursor.take(CONSTANT);
      literal.add(constant ? constant.replace(/^["']|["']$/g, "") : HOLE, at);
      readField(cursor, sink);
    }
    start = cursor.at;
  }
  addUpToHere();
  cursor.skip(quote);
  return literal;
}

function readCode(cursor: Cursor, sink: Sink, isField: boolean): void {
  const expression = new Expression(sink);
  let startsStatement = !isField;
  while (cursor.next !== "") {
    if (cursor.take(BLANK)) continue;
    const { next, at } = cursor;
    if (isField && !expression.isInBrackets && (next === "}" || next === ":")) break;
    if (next === "\n" || next === "\r") {
      cursor.at++;
      startsStatement = !isField && !expression.isInBrackets;
      if (startsStatement) expression.end();
      continue;
    }
    if (next === "#") cursor.take(REST_OF_LINE);
    // A notebook hands such a line to the shell.
    else if (startsStatement && cursor.skip("!")) {
      sink.code(new Literal().add(cursor.take(REST_OF_LINE), at + 1), "shell");
    } else {
      const word = cursor.take(WORD);
      const quote = word.length <= 2 && PREFIX.test(word) ? cursor.take(QUOTE) : "";
      if (quote) expression.string(readString(cursor, sink, word, quote), true);
      else if (word) expression.word(word, at);
      else expression.sign(cursor.code.charAt(cursor.at++));
    }
    startsStatement = false;
  }
  expression.end();
}

export function lexPython(code: string, sink: Sink): void {
  readCode(new Cursor(code), sink, false);
}
