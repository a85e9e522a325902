// RFC 3490 and 3491, which Python's sockets and java.net.IDN still follow.
import { encodeLabels, MAX_UNCOMPOSED_LABEL } from "./idna.js";
import { NAMEPREP_MAPPINGS, NAMEPREP_RECENT, NAMEPREP_UNASSIGNED } from "./idna-table.js";
import { applyMappings, readMappings } from "./mappings.js";

/** Java keeps to Unicode 3.2. Python folds case with its own, newer Unicode: here 3.11's. */
export const IDNA_2003_DIALECTS = ["python", "java"] as const;
export type Dialect = (typeof IDNA_2003_DIALECTS)[number];

export const LABEL_SEPARATOR = /[.\u3002\uff0e\uff61]/;

/** Characters that each release of Python may encode in its own way. */
export const RECENT = new RegExp(`[${NAMEPREP_RECENT}]`, "u");
const SETTLED_RUN = new RegExp(`[^${NAMEPREP_RECENT}]+`, "gu");

function compile() {
  const unassigned = new RegExp(`[${NAMEPREP_UNASSIGNED}]`, "u");
  const python = readMappings(NAMEPREP_MAPPINGS);
  const java = new Map([...python].filter(([from, to]) => !unassigned.test(String.fromCodePoint(from) + to)));
  return { python, java, unassigned, assignedRun: new RegExp(`[^${NAMEPREP_UNASSIGNED}]+`, "gu") };
}

let compiled: ReturnType<typeof compile> | undefined;

/** Maps and normalises a label, without judging the result. */
export function nameprep(label: string, dialect: Dialect): string {
  compiled ??= compile();
  const mapped = applyMappings(label, compiled[dialect]);
  if (mapped.length > MAX_UNCOMPOSED_LABEL) return mapped;
  if (!compiled.unassigned.test(mapped)) return mapped.normalize("NFKC");
  const normalized = mapped.replace(compiled.assignedRun, (run) => run.normalize("NFKC"));
  // Python does not take newer characters apart either, but it does sort and compose them.
  const composes = dialect === "python" && [...normalized].every((character) => character.normalize() === character);
  return composes ? normalized.replace(SETTLED_RUN, (run) => run.normalize()) : normalized;
}

export function toAscii2003(host: string, dialect: Dialect): string {
  return encodeLabels(host.split(LABEL_SEPARATOR).map((label) => nameprep(label, dialect)));
}
