import { Command } from "./command.js";
import { Cursor } from "./cursor.js";
import { ANSI_C, addDecoded } from "./escapes.js";
import { HOLE, Literal } from "./literal.js";
import type { Sink } from "./sink.js";

const BLANK = /[ \t\r]+|\\\r?\n|\$IFS\b|\$\{IFS\}/y;
const REST_OF_LINE = /[^\n]*/y;
const REDIRECTION = /[0-9]{0,4}(?:<<<|<<-?|[<>]&|<>|>[>|]?|<)(?!\()|&>>?/y;
const UNQUOTED = /[^ \t\r\n;&|()<>\\'"`$}]+/y;
const DOUBLE_QUOTED = /[^\\"`$]+/y;
const SINGLE_QUOTED = /[^']*/y;
const ANSI_C_PART = /[^'\\]+|\\[\s\S]?/y;
const LINE_CONTINUATION = /\\\r?\n/y;
const FIELD_SEPARATOR = /\$IFS\b|\$\{IFS\}/y;
const PARAMETER = /[A-Za-z_]\w*|[0-9@*#?$!-]/y;
const WITH_DEFAULT = /\w+:?[-=]/y;

interface HereDocument {
  readonly delimiter: string;
  readonly isQuoted: boolean;
  readonly command: Command;
}

class ShellLexer {
  readonly #cursor: Cursor;
  readonly #sink: Sink;
  #isInBackticks = false;

  constructor(cursor: Cursor, sink: Sink) {
    this.#cursor = cursor;
    this.#sink = sink;
  }

  /** Reads commands up to and past `closer`, or to the end. */
  commands(closer?: ")" | "`"): void {
    const cursor = this.#cursor;
    const documents: HereDocument[] = [];
    const wasInBackticks = this.#isInBackticks;
    this.#isInBackticks = closer === "`";
    let command = new Command(this.#sink, this.#sink.isGuess);
    let parentheses = 0;
    // The `)` after a pattern of `case` closes no substitution.
    let openCases = 0;
    // In arithmetic, `<<` is a shift.
    let isArithmetic = closer === ")" && cursor.next === "(";
    while (cursor.next !== "") {
      if (cursor.take(BLANK)) continue;
      const { next, at } = cursor;
      if (next === closer && (closer === "`" || parentheses + openCases === 0)) break;
      const redirection = cursor.take(REDIRECTION);
      if (redirection) {
        const document = this.#redirect(command, !isArithmetic && /(?<!<)<<-?$/.test(redirection));
        if (document) documents.push(document);
      } else if (next === "#") cursor.take(this.#isInBackticks ? /[^\n`]*/y : REST_OF_LINE);
      else if ("\n;&|()".includes(next)) {
        cursor.at++;
        if (next === "(") parentheses++;
        if (next === ")") parentheses = Math.max(parentheses - 1, 0);
        isArithmetic = parentheses > 0 && (isArithmetic || cursor.code.startsWith("((", at));
        if (next === "\n") for (const document of documents.splice(0)) this.#hereDocument(document);
        command = new Command(this.#sink, this.#sink.isGuess);
      } else {
        const word = this.#word(new Literal(), false);
        if (command.isAtStart && word.text === "case") openCases++;
        if (command.isAtStart && word.text === "esac" && openCases > 0) openCases--;
        command.add(word);
      }
    }
    if (closer) cursor.skip(closer);
    this.#isInBackticks = wasInBackticks;
  }

  #redirect(command: Command, isHereDocument: boolean): HereDocument | undefined {
    const cursor = this.#cursor;
    while (cursor.take(BLANK));
    const start = cursor.at;
    const word = this.#word(new Literal(), false);
    const isQuoted = isHereDocument && /['"\\]/.test(cursor.code.slice(start, cursor.at));
    if (isHereDocument) return { delimiter: word.text, isQuoted, command };
    command.redirect(word);
    return undefined;
  }

  #hereDocument({ delimiter, isQuoted, command }: HereDocument): void {
    const cursor = this.#cursor;
    const start = cursor.at;
    let end = start;
    while (cursor.next !== "") {
      const isLast = cursor.take(REST_OF_LINE).trim() === delimiter;
      cursor.skip("\n");
      if (isLast) break;
      end = cursor.at;
    }
    const body = new Literal();
    if (isQuoted) body.add(cursor.code.slice(start, end), start);
    else new ShellLexer(cursor.within(start, end), this.#sink).#expanded(body, "");
    const language = command.languageOfInput;
    if (language) this.#sink.code(body, language);
    else this.#sink.text(body);
  }

  /** Adds one word to `word`. Between the braces of `${...}`, blanks and operators do not end it. */
  #word(word: Literal, isInBraces: boolean): Literal {
    const cursor = this.#cursor;
    for (;;) {
      const { next, at } = cursor;
      const plain = cursor.take(UNQUOTED);
      if (plain) word.add(plain, at);
      else if (next === "" || (next === "`" && this.#isInBackticks) || (isInBraces && cursor.skip("}"))) return word;
      else if (cursor.take(LINE_CONTINUATION)) continue;
      else if (cursor.skip("\\")) word.add(cursor.take(/[\s\S]/y), at);
      else if (cursor.skip("'")) {
        word.add(cursor.take(SINGLE_QUOTED), at + 1);
        cursor.skip("'");
      } else if (cursor.skip("$'")) {
        while (cursor.take(ANSI_C_PART));
        addDecoded(word, cursor.code.slice(at + 2, cursor.at), at + 2, ANSI_C);
        cursor.skip("'");
      } else if (cursor.skip('"') || cursor.skip('$"')) this.#expanded(word, '"');
      else if (!isInBraces && cursor.take(FIELD_SEPARATOR)) return word;
      else if (cursor.skip("<(") || cursor.skip(">(")) this.#substitute(word, at, ")");
      else if (next === "$" || next === "`") this.#expansion(word);
      else if (isInBraces || next === "}") word.add(next, cursor.at++);
      else return word;
    }
  }

  /** Adds text in which only expansions are special: up to a double quote, or all of a here-document. */
  #expanded(word: Literal, closer: '"' | ""): void {
    const cursor = this.#cursor;
    while (cursor.next !== "" && !(closer && cursor.skip(closer))) {
      const { next, at } = cursor;
      const plain = cursor.take(DOUBLE_QUOTED);
      if (plain) word.add(plain, at);
      else if (next === "$" || next === "`") this.#expansion(word);
      else if (cursor.take(LINE_CONTINUATION)) continue;
      else word.add(cursor.take(closer ? /\\[$`\\"]|./y : /\\[$`\\]|./y).slice(-1), at);
    }
  }

  #expansion(word: Literal): void {
    const cursor = this.#cursor;
    const { at } = cursor;
    if (cursor.skip("`")) this.#substitute(word, at, "`");
    else if (cursor.skip("$(")) this.#substitute(word, at, ")");
    else if (cursor.skip("${")) {
      cursor.descend(() => {
        // The default of `${HOST:-name}` is the one value that is known.
        if (cursor.take(WITH_DEFAULT) && cursor.next !== "}") this.#word(word, true);
        else {
          word.add(HOLE, at);
          this.#sink.text(this.#word(new Literal(), true));
        }
      });
    } else {
      cursor.at++;
      word.add(cursor.take(PARAMETER) ? HOLE : "$", at);
    }
  }

  #substitute(word: Literal, at: number, closer: ")" | "`"): void {
    word.add(HOLE, at);
    this.#cursor.descend(() => this.commands(closer));
  }
}

export function lexShell(code: string, sink: Sink): void {
  new ShellLexer(new Cursor(code), sink).commands();
}
