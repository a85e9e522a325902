/** What stands for a code point. Those that stand for themselves are left out. */
export type Mappings = ReadonlyMap<number, string>;

/** Reads a table of runs, each with its first code point, its length and what the first maps to, in base 36. */
export function readMappings(runs: string): Mappings {
  const mappings = new Map<number, string>();
  // The tables start after ASCII.
  for (const capital of "ABCDEFGHIJKLMNOPQRSTUVWXYZ") mappings.set(capital.charCodeAt(0), capital.toLowerCase());
  for (const run of runs.split(",")) {
    const [first = 0, count = 0, ...to] = run.split(" ").map((number) => Number.parseInt(number, 36));
    for (let step = 0; step < count; step++) {
      mappings.set(first + step, String.fromCodePoint(...to.map((code) => code + step)));
    }
  }
  return mappings;
}

/** A loop, because `replace` with a callback takes ten times as long, and a hostile host is mapped many times. */
export function applyMappings(text: string, mappings: Mappings): string {
  let mapped = "";
  let done = 0;
  for (let index = 0; index < text.length; ) {
    const code = text.codePointAt(index) as number;
    const next = index + (code > 0xffff ? 2 : 1);
    const replacement = mappings.get(code);
    if (replacement !== undefined) {
      mapped += text.slice(done, index) + replacement;
      done = next;
    }
    index = next;
  }
  return mapped + text.slice(done);
}
