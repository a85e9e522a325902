import type { Language } from "./language.js";
import type { Literal } from "./literal.js";

/** A URL to ask the gate about. It ends with its authority, since a path decides nothing. */
export interface Candidate {
  readonly url: string;
  /** Set for a reading that is merely possible, which is too weak to hold against the whole policy. */
  readonly floorOnly: boolean;
}

/** Where a lexer sends what it finds. */
export interface Sink {
  /** Whether the text being read may well not be code in this language. */
  readonly isGuess: boolean;
  /** A string that could hold anything. */
  text(literal: Literal): void;
  /** A string that is known to be a program. */
  code(literal: Literal, language: Language): void;
  /** The readings of a host that a command is given without a scheme. */
  host(literal: Literal, candidates: readonly Candidate[]): void;
}
