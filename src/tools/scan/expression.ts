import { Command } from "./command.js";
import { HOLE, Literal } from "./literal.js";
import type { Sink } from "./sink.js";

/** After one of these a parenthesis groups. After any other name it calls. */
const KEYWORDS = new Set(["return", "await", "yield", "in", "of", "else", "case", "and", "or", "not"]);

interface Bracket {
  readonly isGroup: boolean;
  /** The strings between its commas, which may be a command and its arguments. */
  command: Command | undefined;
}

// Most brackets hold no string, so they share these until they do.
const GROUP: Bracket = { isGroup: true, command: undefined };
const LIST: Bracket = { isGroup: false, command: undefined };

/** Takes the tokens of JavaScript or Python, and joins the strings that `+` or adjacency joins. */
export class Expression {
  readonly #sink: Sink;
  readonly #brackets: Bracket[] = [];
  #value: Literal | undefined;
  #last: "string" | "plus" | "name" | "dot" | "closer" | "other" = "other";
  #itemHasString = false;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  get isInBrackets(): boolean {
    return this.#brackets.length > 0;
  }

  string(literal: Literal, joinsAdjacent: boolean): void {
    if (this.#value && (this.#last === "plus" || (joinsAdjacent && this.#last === "string"))) {
      this.#value.append(literal);
    } else {
      this.end();
      this.#value = literal;
    }
    this.#last = "string";
  }

  /** A name or a number. */
  word(text: string, offset: number): void {
    if (this.#last === "plus") this.#value?.add(/^[0-9]+$/.test(text) ? text : HOLE, offset);
    else if (this.#last !== "dot") this.end();
    this.#last = KEYWORDS.has(text) ? "other" : "name";
  }

  sign(text: string): void {
    if (text === "+") this.#last = "plus";
    else if (text === "." && this.#last === "name") this.#last = "dot";
    else if (text === "(" || text === "[" || text === "{") this.#open(text);
    else if (text === ")" || text === "]" || text === "}") this.#close();
    else if (text === ",") this.#nextItem();
    else this.end();
  }

  /** Ends the string that is being joined, if any. */
  end(): void {
    const value = this.#value;
    if (value && this.#last === "plus") value.add(HOLE, value.offsetOf(value.text.length));
    this.#value = undefined;
    this.#last = "other";
    if (!value) return;
    this.#itemHasString = true;
    const bracket = this.#brackets.pop();
    const command = bracket?.command ?? new Command(this.#sink, true);
    if (bracket) this.#brackets.push(bracket.command ? bracket : { isGroup: bracket.isGroup, command });
    command.add(value);
  }

  #open(sign: string): void {
    const isGroup = sign === "(" && (this.#last === "plus" || this.#last === "other");
    if (!isGroup) this.end();
    // In `spawn("curl", ["-s"])` the list goes on with the command before it.
    const command = this.#brackets.at(-1)?.command;
    if (sign === "[" && command?.isKnown) this.#brackets.push({ isGroup, command });
    else this.#brackets.push(isGroup ? GROUP : LIST);
  }

  #close(): void {
    const bracket = this.#brackets.at(-1);
    if (!bracket?.isGroup || bracket.command) this.end();
    this.#brackets.pop();
    // The strings in `["curl", "-H", getenv("A")]` that belong to the inner call are no words of the command.
    this.#itemHasString = false;
    this.#last = "closer";
  }

  #nextItem(): void {
    this.end();
    if (!this.#itemHasString) this.#brackets.at(-1)?.command?.add(new Literal().add(HOLE, 0));
    this.#itemHasString = false;
  }
}
