// Splits a command line into its commands, if it uses only the plainest shell syntax. The scan's lexer reads anything
// and guesses. This one is for letting a line pass, so it gives up on whatever it does not fully understand.
import { Cursor } from "../scan/cursor.js";
import { TooDeep } from "../scan/limits.js";

export interface Word {
  /** Without its quotes, and without the parts that are only known at run time. */
  text: string;
  hasVariable: boolean;
  /** Whether another command's output is a part of it. */
  hasOutput: boolean;
  /** Whether the shell may turn it into several words, or none. */
  maySplit: boolean;
}

export interface SimpleCommand {
  readonly words: Word[];
  /** The files that its redirections read. */
  readonly inputs: Word[];
  /** The files or descriptors that its redirections write. */
  readonly outputs: Word[];
}

const BLANKS = /(?:[ \t]|\\\n)+/y;
const COMMENT = /#[^\n]*/y;
const SEPARATOR = /[;|]|&(?!>)/y;
const HERE_DOCUMENT = /<<(?!<)-?[ \t]*(?:\w+|'\w+'|"\w+"|\\\w+)(?=[ \t\n;&|])/y;
const REDIRECTION = /[0-9]?(?:<<<|>>|>&|>|<(?![<>&]))|&>>?/y;
const UNQUOTED = /[^\s;&|()<>{}\\'"`$]+/y;
const SINGLE_QUOTED = /'[^']*'/y;
const DOUBLE_QUOTED = /[^"\\`$]+|\\[\s\S]|\$(?=["\s|)])/y;
/** As in `*.{js,ts}`. After a dot, no alternative can spell an option's name. */
const EXTENSIONS = /(?<=\.)\{[\w,]+\}/y;
const ESCAPED = /\\[^\n]/y;
/** Not `$_`, which repeats an earlier word, nor a form that could assign, index or evaluate. */
const VARIABLE = /\$(?:[A-Za-z]\w*(?![\w[:])|\{[A-Za-z]\w*\}|\?)/y;
const LINE = /[^\n]*\n?/y;
/** What is not plain text in a here-document whose delimiter has no quotes. */
const EXPANSION = /`|\$[({[]|\\\n/;

class NotSimple extends Error {}

function expect(isSimple: unknown): asserts isSimple {
  if (!isSimple) throw new NotSimple();
}

function skipHereDocument(cursor: Cursor, operator: string, isInSubstitution: boolean): void {
  const delimiter = /\w+/.exec(operator)?.[0] ?? "";
  for (;;) {
    const line = cursor.take(LINE);
    const content = (operator.startsWith("<<-") ? line.replace(/^\t+/, "") : line).replace(/\n$/, "");
    if (content === delimiter) return;
    // In a substitution, bash also ends the document at "EOF)".
    expect(line !== "" && !(isInSubstitution && content.startsWith(delimiter)));
    expect(/['"\\]/.test(operator) || !EXPANSION.test(line));
  }
}

function addExpansion(cursor: Cursor, word: Word, commands: SimpleCommand[]): void {
  if (cursor.take(VARIABLE)) word.hasVariable = true;
  else {
    expect(cursor.skip("$("));
    word.hasOutput = true;
    cursor.descend(() => readCommands(cursor, commands, true));
  }
}

function readWord(cursor: Cursor, commands: SimpleCommand[]): Word {
  const word = { text: "", hasVariable: false, hasOutput: false, maySplit: false };
  const start = cursor.at;
  for (let before = -1; cursor.at > before; ) {
    before = cursor.at;
    word.text += cursor.take(UNQUOTED) + cursor.take(SINGLE_QUOTED).slice(1, -1) + cursor.take(ESCAPED).slice(1);
    const extensions = cursor.take(EXTENSIONS);
    word.text += extensions;
    word.maySplit ||= extensions !== "";
    if (cursor.next === "$") {
      word.maySplit = true;
      addExpansion(cursor, word, commands);
    }
    if (!cursor.skip('"')) continue;
    while (!cursor.skip('"')) {
      const plain = cursor.take(DOUBLE_QUOTED);
      if (plain) word.text += plain.replace(/^\\(?:\n|(?=["\\`$]))/, "");
      else addExpansion(cursor, word, commands);
    }
  }
  expect(cursor.at > start && /^[ \t\n;&|<>)]?$/.test(cursor.next));
  return word;
}

function readCommands(cursor: Cursor, commands: SimpleCommand[], isInSubstitution: boolean): void {
  const documents: string[] = [];
  let command: SimpleCommand = { words: [], inputs: [], outputs: [] };
  commands.push(command);
  while (isInSubstitution ? !cursor.skip(")") : cursor.next !== "") {
    if (cursor.take(BLANKS) || cursor.take(COMMENT)) continue;
    const operator = cursor.take(HERE_DOCUMENT);
    const endsLine = !operator && cursor.skip("\n");
    if (endsLine) for (const each of documents.splice(0)) skipHereDocument(cursor, each, isInSubstitution);
    if (operator) documents.push(operator);
    else if (endsLine || cursor.take(SEPARATOR)) {
      command = { words: [], inputs: [], outputs: [] };
      commands.push(command);
    } else if (cursor.take(REDIRECTION)) {
      const isText = cursor.code.endsWith("<<<", cursor.at);
      const files = cursor.code.endsWith("<", cursor.at) ? command.inputs : command.outputs;
      cursor.take(BLANKS);
      const target = readWord(cursor, commands);
      if (!isText) files.push(target);
    } else command.words.push(readWord(cursor, commands));
  }
  expect(documents.length === 0);
}

/** Every command of the line, those in substitutions too. Undefined if the line is not that simple. */
export function simpleCommands(line: string): SimpleCommand[] | undefined {
  const commands: SimpleCommand[] = [];
  try {
    readCommands(new Cursor(line), commands, false);
    return commands;
  } catch (error) {
    if (error instanceof NotSimple || error instanceof TooDeep) return undefined;
    throw error;
  }
}
