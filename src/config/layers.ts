// Turns flags and variables, which are only text, into settings of the same shape as a config file's.
import { ConfigError } from "../core/errors.js";
import type { Environment } from "../core/policy/upstream.js";
import { nearestName, ownProperties, quoted, within } from "../core/validate.js";
import {
  ALLOW_ALL_PRIVATE,
  type FlagValues,
  type Kind,
  POLICY_FLAGS,
  SETTING_KEYS,
  SETTINGS,
  type SettingKey,
  type Source,
  type TextForm,
} from "./settings.js";

export type Settings = Partial<Record<SettingKey, unknown>>;

/** The settings from one source, not yet checked. */
export interface Layer {
  readonly source: Source;
  /** It has no prototype. */
  readonly settings: Settings;
  /** What the paths in it are relative to. */
  readonly folder: string;
  /** Layers with the same one share the lists that they both name. */
  readonly sharing: object;
  /** Set if these are the settings of one client of the proxy. */
  readonly client?: string;
  /** What an error calls a setting, or one item of it. */
  placeOf(key: string, index?: number): string;
  /** What a decision calls the place of one rule. */
  sourceOf(key: string, index: number): string;
}

export const toNumber = (word: string): number => (/^[0-9]+$/.test(word) ? Number(word) : Number.NaN);

function toBoolean(word: string): boolean {
  if (/^(?:1|true|yes|on)$/i.test(word)) return true;
  if (/^(?:0|false|no|off)$/i.test(word)) return false;
  throw new ConfigError("must be true or false.");
}

function split(texts: readonly string[], item: RegExp): string[] {
  return texts.flatMap((text) => {
    // An unset shell variable must not turn `--deny "$HOST"` into no rule at all.
    const items = text.match(item);
    if (!items) throw new ConfigError("is empty.");
    return items;
  });
}

const last = (texts: readonly string[]): string => texts.at(-1)?.trim() ?? "";
const toList = (texts: readonly string[]): string[] => split(texts, /[^\s,]+/g);

/** Each gets the text of every time that its flag was given. */
const READERS: Readonly<Record<Kind, (texts: readonly string[], source: Source) => unknown>> = {
  switch: (texts) => toBoolean(last(texts)),
  text: last,
  number: (texts) => toNumber(last(texts)),
  list: toList,
  ports: (texts) => toList(texts).map((word) => (word.includes("-") ? word : toNumber(word))),
  // A variable cannot be repeated, so commas part its paths.
  paths: (texts, source) => split(texts, source === "flag" ? /\S.*/gs : /[^\s,][^,]*/g),
  hosts: (texts) => texts.join(","),
};

function textLayer(source: "flag" | "variable", textsOf: (form: TextForm) => readonly string[] | undefined): Layer {
  const read = (form: TextForm): unknown => {
    const texts = textsOf(form);
    return texts && within(form[source], () => READERS[form.kind](texts, source));
  };
  const settings: Settings = ownProperties(Object.fromEntries(SETTING_KEYS.map((key) => [key, read(SETTINGS[key])])));
  const [rules, all] = [settings.allowPrivate as string[] | undefined, read(ALLOW_ALL_PRIVATE)];
  const [rulesName, allName] = [SETTINGS.allowPrivate[source], ALLOW_ALL_PRIVATE[source]];
  if (all && rules) throw new ConfigError(`Give ${allName} or ${rulesName}, not both.`);
  // These would pass as one-label host names, and do nothing that their author meant.
  if (rules?.some((rule) => /^(?:true|false)$/i.test(rule))) {
    throw new ConfigError(`${rulesName}: takes rules. The switch is ${allName}.`);
  }
  settings.allowPrivate ??= all;
  const placeOf = (key: string): string => SETTINGS[key as SettingKey][source];
  return { source, settings, folder: ".", sharing: settings, placeOf, sourceOf: placeOf };
}

export function flagLayer(flags: FlagValues): Layer {
  const given = ownProperties(flags);
  return textLayer("flag", ({ flag }) => {
    const value = given[flag.slice(2)];
    return typeof value === "boolean" ? [String(value)] : value;
  });
}

const VARIABLES = POLICY_FLAGS.map(({ variable }) => variable);

/** Other programs may share the prefix, so only a near miss counts as a slip. */
function rejectMisspeltVariables(names: readonly string[]): void {
  for (const name of names) {
    if (!name.startsWith("SAMEHOST_") || VARIABLES.includes(name)) continue;
    const meant = name === "SAMEHOST_PORTS" ? SETTINGS.ports.variable : nearestName(name, VARIABLES);
    if (meant) throw new ConfigError(`Unknown variable ${quoted(name)}. Did you mean ${meant}?`);
  }
}

export function variableLayer(environment: Environment): Layer {
  rejectMisspeltVariables(Object.keys(environment));
  return textLayer("variable", (form) => {
    const value = Object.hasOwn(environment, form.variable) ? environment[form.variable] : undefined;
    if (value === undefined) return undefined;
    if (value.trim() !== "") return [value];
    if ("restrictsWhenEmpty" in form)
      throw new ConfigError(`${form.variable}: is empty. Give it a value, or unset it.`);
    return undefined;
  });
}
