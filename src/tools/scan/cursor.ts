import { MAX_SYNTAX_DEPTH, TooDeep } from "./limits.js";

/** A position in code, for the lexers that descend into what they read. */
export class Cursor {
  readonly code: string;
  at: number;
  #depth: number;

  constructor(code: string, at = 0, depth = 0) {
    this.code = code;
    this.at = at;
    this.#depth = depth;
  }

  /** The next character, or the empty string at the end. */
  get next(): string {
    return this.code.charAt(this.at);
  }

  /** Moves past a sticky pattern and gives what it matched, which is empty if it does not match here. */
  take(pattern: RegExp): string {
    const start = this.at;
    pattern.lastIndex = start;
    if (pattern.test(this.code)) this.at = pattern.lastIndex;
    return this.code.slice(start, this.at);
  }

  skip(text: string): boolean {
    const isHere = this.code.startsWith(text, this.at);
    if (isHere) this.at += text.length;
    return isHere;
  }

  descend(read: () => void): void {
    if (++this.#depth > MAX_SYNTAX_DEPTH) throw new TooDeep();
    read();
    this.#depth--;
  }

  /** A cursor that sees only a part of the code, at the same offsets. */
  within(start: number, end: number): Cursor {
    return new Cursor(this.code.slice(0, end), start, this.#depth);
  }
}
