import { ConfigError } from "../../core/errors.js";
import { OPTION_NAMES } from "../../core/policy/policy.js";
import { isRecord } from "../../core/validate.js";
import type { Gate } from "../../gate/gate.js";
import { type Guard, gateOf } from "../../guard.js";
import type { Options } from "./driver.js";
import { findChromium } from "./executable.js";
import { checkSwitches } from "./switches.js";

/** Options that have passed every check. */
export interface Launch {
  readonly gate: Gate;
  /** For the driver. */
  readonly options: Options & { args: string[] };
}

/** Chromium's own sandbox does not start as root. */
export const canSandbox = (): boolean => process.getuid?.() !== 0;

export function expectObject(options: unknown): Options {
  if (isRecord(options)) return options;
  throw new ConfigError("The options must be an object, such as { guard, headless: true }.");
}

/** Throws a `ConfigError` for the first of the named options that is set. */
export function refuseOptions(options: Options, reasons: Readonly<Record<string, string>>): void {
  for (const [name, reason] of Object.entries(reasons)) {
    const value = options[name];
    const isSet = Array.isArray(value) ? value.length > 0 : value !== undefined && value !== null && value !== false;
    if (isSet) throw new ConfigError(`${name}: ${reason}.`);
  }
}

/** The checks that both drivers share. */
export function readLaunch(given: Options): Launch {
  // The drivers ignore keys that they do not know, so a misplaced `deny` would do nothing, in silence.
  if ("precheck" in given) throw new ConfigError("The guard goes among the options: { guard }.");
  const misplaced = OPTION_NAMES.find((name) => given[name] !== undefined);
  if (misplaced)
    throw new ConfigError(`${misplaced}: belongs to the guard. Use { guard: createGuard({ ${misplaced} }) }.`);

  const { guard, ...options } = given;
  checkSwitches(options);
  const args = [...((options.args ?? []) as string[])];
  const executablePath = options.executablePath || (options.channel ? undefined : findChromium());
  return { gate: gateOf(guard as Guard | undefined), options: { ...options, args, executablePath } };
}
