import { createRequire } from "node:module";

type Undici = typeof import("undici");

let undici: Undici | undefined;

/** Loaded on first use, so that a program that only checks URLs runs no third-party code. */
export function loadUndici(): Undici {
  undici ??= createRequire(import.meta.url)("undici") as Undici;
  return undici;
}
