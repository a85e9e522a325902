// Tells a command line that merely mentions a URL, as a search or a commit message does, from one that may fetch it.
import { type SimpleCommand, simpleCommands, type Word } from "./simple-commands.js";

/** Whether a program, given these arguments, fetches none of them and starts no program that they name. */
type IsHarmless = (args: readonly Word[]) => boolean;

/** A longer line is scanned, which has a deadline. */
const LONGEST_LINE = 100_000;

/** Bash opens a connection for these. */
const SOCKET = /dev\/(?:tcp|udp)/;
/** Any other file may be a script, a git hook or a program's settings, which a later command of the line would run. */
const TEXT_FILE = /^(?:[12]|\/dev\/(?:null|stdout|stderr)|[^*?[]*\.(?:txt|md|log|out|csv|tsv))$/;

const isLiteral = ({ hasVariable, hasOutput }: Word): boolean => !hasVariable && !hasOutput;
const isFile = (word: Word): boolean => isLiteral(word) && !SOCKET.test(word.text);
const isTextFile = (word: Word): boolean => isFile(word) && TEXT_FILE.test(word.text);

const always: IsHarmless = () => true;

/** Another command's output could spell such an option too. */
const without =
  (runsProgram: RegExp): IsHarmless =>
  (args) =>
    args.every(({ text, hasOutput }) => !hasOutput && !runsProgram.test(text));

const table = (entries: Record<string, IsHarmless>): ReadonlyMap<string, IsHarmless> =>
  new Map(Object.entries(entries).flatMap(([names, test]) => names.split(" ").map((name) => [name, test] as const)));

function lookUp(tests: ReadonlyMap<string, IsHarmless>, [name, ...args]: readonly Word[]): boolean {
  return name !== undefined && isLiteral(name) && (tests.get(name.text)?.(args) ?? false);
}

// git takes any unambiguous start of a long option.
const GIT_COMMANDS = table({
  "add commit tag status branch rev-parse ls-files": always,
  "log show diff blame shortlog": without(/^--(?:ext-|textc|output)/),
  grep: without(/^-[a-zA-Z0-9]*O|^--(?:op|textc|ext-)/),
});

/** Of git's own options, `-c` and others can name a program. */
function isHarmlessGit(args: readonly Word[]): boolean {
  let at = 0;
  for (;;) {
    const option = args[at];
    if (option && isLiteral(option) && /^(?:--no-pager|-P)$/.test(option.text)) at++;
    else if (option && isLiteral(option) && option.text === "-C" && !args[at + 1]?.maySplit) at += 2;
    else return lookUp(GIT_COMMANDS, args.slice(at));
  }
}

const GH_COMMAND = /^(?:(?:issue|pr) (?:comment|create|edit|close|reopen|review|list)|search (?:issues|prs|code))$/;
const GH_TEXT_OPTION = /^(?:-[btFlS]|--(?:body|body-file|title|search|(?:add-|remove-)?label|assignee|milestone))$/;
/** A number, a branch, `owner/repo` or an option. Nothing with a dot, a colon or a second slash, which may name a host. */
const GH_PLAIN_WORD =
  /^(?:[\w#][\w-]*(?:\/[\w.-]+)?|-R|--(?:repo|base|head|state|draft|approve|request-changes|comment))$/;

/** gh contacts a URL or a repository that it is given, so a URL may stand only in the value of an option for text. */
function isHarmlessGh([group, action, ...args]: readonly Word[]): boolean {
  if (!group || !action || ![group, action].every(isLiteral)) return false;
  if (!GH_COMMAND.test(`${group.text} ${action.text}`)) return false;
  const takesText = (option: string): boolean =>
    GH_TEXT_OPTION.test(option) || (/^(?:close|reopen)$/.test(action.text) && /^(?:-c|--comment)$/.test(option));
  let next: "text" | "name" | "any" = "any";
  for (const word of args) {
    const [option = "", value] = word.text.split("=", 2);
    if (word.maySplit) return false;
    if (next === "text") next = "any";
    else if (!isLiteral(word)) return false;
    else if (next === "any" && takesText(option)) next = value === undefined ? "text" : "any";
    else if (!GH_PLAIN_WORD.test(word.text) || (next === "name" && word.text.startsWith("-"))) return false;
    else next = /^(?:-R|--(?:repo|base|head|state))$/.test(word.text) ? "name" : "any";
  }
  return true;
}

const PROGRAMS = table({
  "echo cat head tail wc cut tr nl ls pwd cd mkdir true false jq": always,
  // These options are ugrep's, which some agents put in grep's place.
  "grep egrep fgrep": without(/^--(?:filter|pager|view|config|-)/),
  rg: without(/^--(?:pre\b|hostname-bin|search-zip)|^-[a-zA-Z]*z/),
  // These two can also write a file: sort with -o, and uniq as its second operand.
  sort: without(/^--(?:co|o)|^-[a-zA-Z]*o/),
  uniq: (args) => args.every((word) => isLiteral(word) && /^-[a-z]+$/.test(word.text)),
  tee: (args) => args.every((word) => isTextFile(word) || (isLiteral(word) && word.text === "-a")),
  // With -v or a numeric format, a shell's printf evaluates an argument.
  printf: ([format]) => format !== undefined && isLiteral(format) && !/^-|%[^s]/.test(format.text),
  git: isHarmlessGit,
  gh: isHarmlessGh,
});

const isHarmless = ({ words, inputs, outputs }: SimpleCommand): boolean =>
  inputs.every(isFile) && outputs.every(isTextFile) && (words.length === 0 || lookUp(PROGRAMS, words));

/** Whether every command in a POSIX shell's line is known to fetch none of its arguments and to start no other program. */
export function fetchesNothing(line: string): boolean {
  return line.length <= LONGEST_LINE && (simpleCommands(line)?.every(isHarmless) ?? false);
}
