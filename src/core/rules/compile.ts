import type { Problems } from "../problems.js";
import type { Work } from "../work.js";
import type { Rule } from "./rule.js";
import { RuleIndex } from "./rule-index.js";
import type { RuleList } from "./rule-set.js";

/** About a millisecond's worth. */
const RULES_PER_STEP = 500;

/** Rules as they were written in one flag, key or file. */
export interface WrittenRules {
  /** A position is whatever `placeOf` takes, such as a line number. */
  readonly entries: Iterable<readonly [text: string, position: number]>;
  /** For an error. */
  placeOf(position: number): string;
  /** For a decision. */
  sourceOf(position: number): string;
}

/** Gives the rules that a text stands for, or throws a `ConfigError`. */
export type RuleReader = (text: string, position: number) => readonly Rule[];

export function* compileRules(
  { entries, placeOf, sourceOf }: WrittenRules,
  read: RuleReader,
  problems: Problems,
): Work<RuleList> {
  const index = new RuleIndex();
  const texts: string[] = [];
  const positions: number[] = [];
  for (const [text, position] of entries) {
    const id = texts.push(text) - 1;
    positions.push(position);
    try {
      for (const rule of read(text, position)) index.add(rule, id);
    } catch (error) {
      problems.add(placeOf(position), error);
    }
    if (id % RULES_PER_STEP === 0) yield;
  }
  return { index, describe: (id) => ({ text: texts[id] as string, source: sourceOf(positions[id] as number) }) };
}
