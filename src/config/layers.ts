// Turns flags and variables, which are only text, into settings of the same shape as a config file's.
import { ConfigError } from "../core/errors.js";
import { SETTINGS, type Setting, type Source } from "../core/policy/spelling.js";
import type { Environment } from "../core/policy/upstream.js";
import { nearestName, quoted } from "../core/validate.js";
import { ALLOW_ALL_PRIVATE, CONFIG, type FlagValues } from "./flags.js";

export type Settings = Partial<Record<Setting, unknown>>;

/** The settings from one source, not yet checked. */
export interface Layer {
  readonly source: Source;
  readonly settings: Settings;
  /** What an error calls a setting. */
  readonly placeOf: (setting: string) => string;
}

type Names = { readonly flag: string; readonly variable: string };

/** The words given for a flag or a variable, or undefined if it is not set. */
type WordsOf = (names: Names) => readonly string[] | undefined;

export const toNumber = (word: string): number => (/^[0-9]+$/.test(word) ? Number(word) : Number.NaN);

function toBoolean(place: string, word: string | undefined): boolean | undefined {
  if (word === undefined) return undefined;
  if (/^(?:1|true|yes|on)$/i.test(word)) return true;
  if (/^(?:0|false|no|off)$/i.test(word)) return false;
  throw new ConfigError(`${place}: must be true or false.`);
}

function textLayer(source: "flag" | "variable", wordsOf: WordsOf): Layer {
  const one = (names: Names): string | undefined => wordsOf(names)?.at(-1)?.trim();
  const list = (names: Names): string[] | undefined => {
    const items = wordsOf(names)?.flatMap((words) => words.split(/[\s,]+/).filter((item) => item !== ""));
    // An unset shell variable must not turn `--deny "$HOST"` into no rule at all.
    if (wordsOf(names)?.some((words) => /^[\s,]*$/.test(words))) throw new ConfigError(`${names[source]}: is empty.`);
    return items;
  };
  const allowAll = toBoolean(ALLOW_ALL_PRIVATE[source], one(ALLOW_ALL_PRIVATE));
  const timeout = one(SETTINGS.dnsTimeoutMs);
  const allowPrivate = list(SETTINGS.allowPrivate);
  if (allowAll && allowPrivate) {
    throw new ConfigError(`Give ${ALLOW_ALL_PRIVATE[source]} or ${SETTINGS.allowPrivate[source]}, not both.`);
  }
  // These would pass as one-label host names, and do nothing that their author meant.
  if (allowPrivate?.some((rule) => /^(?:true|false)$/i.test(rule))) {
    throw new ConfigError(`${SETTINGS.allowPrivate[source]}: takes rules. The switch is ${ALLOW_ALL_PRIVATE[source]}.`);
  }
  const settings: Settings = {
    allowPrivate: allowPrivate ?? allowAll,
    only: list(SETTINGS.only),
    deny: list(SETTINGS.deny),
    ports: list(SETTINGS.ports)?.map(toNumber),
    fakeIpRanges: list(SETTINGS.fakeIpRanges),
    upstreamProxy: one(SETTINGS.upstreamProxy),
    noProxy: wordsOf(SETTINGS.noProxy)?.join(","),
    proxyResolves: toBoolean(SETTINGS.proxyResolves[source], one(SETTINGS.proxyResolves)),
    dnsTimeoutMs: timeout === undefined ? undefined : toNumber(timeout),
    resolve: list(SETTINGS.resolve),
  };
  return { source, settings, placeOf: (setting) => SETTINGS[setting as Setting]?.[source] ?? setting };
}

export function flagLayer(flags: FlagValues): Layer {
  return textLayer("flag", ({ flag }) => {
    const value = flags[flag.slice(2)];
    return typeof value === "boolean" ? [String(value)] : value;
  });
}

const VARIABLES = [...Object.values(SETTINGS), ALLOW_ALL_PRIVATE, CONFIG].map(({ variable }) => variable);

/** Other programs may share the prefix, so only a near miss counts as a slip. */
function rejectMisspeltVariables(environment: Environment): void {
  for (const name of Object.keys(environment)) {
    if (!name.startsWith("SAMEHOST_") || (VARIABLES as string[]).includes(name)) continue;
    const meant = name === "SAMEHOST_PORTS" ? SETTINGS.ports.variable : nearestName(name, VARIABLES);
    if (meant) throw new ConfigError(`Unknown variable ${quoted(name)}. Did you mean ${meant}?`);
  }
}

/** An empty variable counts as unset, unless that would allow what a list with nothing in it refuses. */
const NEVER_EMPTY: readonly string[] = [SETTINGS.only.variable, SETTINGS.ports.variable];

export function variableLayer(environment: Environment): Layer {
  rejectMisspeltVariables(environment);
  return textLayer("variable", ({ variable }) => {
    const value = environment[variable];
    if (value === undefined || value.trim() !== "") return value === undefined ? undefined : [value];
    if (NEVER_EMPTY.includes(variable)) throw new ConfigError(`${variable}: is empty. Give it a value, or unset it.`);
    return undefined;
  });
}
