import { ConfigError } from "../../core/errors.js";

export const LANGUAGES = ["javascript", "python", "shell"] as const;

export type Language = (typeof LANGUAGES)[number];

const NAMES: readonly (readonly [Language, RegExp])[] = [
  ["javascript", /^(?:javascript|typescript|[cm]?[jt]sx?|node|nodejs|deno|bun|ts-node|zx)$/],
  ["python", /^(?:(?:i?python|pypy)[0-9.]*|py[iw]?)$/],
  ["shell", /^(?:shell|(?:a|ba|da|k|z)?sh)$/],
];

/** The language that goes by a name, a file extension or an interpreter. */
export function languageNamed(name: string): Language | undefined {
  const lower = name.toLowerCase();
  return NAMES.find(([, pattern]) => pattern.test(lower))?.[0];
}

export function languageOfShebang(source: string): Language | undefined {
  const words = /^#!.{0,200}/.exec(source)?.[0].split(/[\s/!]+/) ?? [];
  return words.map(languageNamed).find((language) => language !== undefined);
}

/** Reads the `language` option. */
export function readLanguage(name: unknown): Language | undefined {
  const language = typeof name === "string" ? languageNamed(name) : undefined;
  if (name !== undefined && !language) throw new ConfigError("must be javascript, typescript, python or shell.");
  return language;
}
