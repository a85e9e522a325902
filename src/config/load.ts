// The command line's policy: flags over variables over the config file, but `deny` adds up across all three.

import { ConfigError } from "../core/errors.js";
import { compilePolicy } from "../core/policy/policy.js";
import { SETTINGS } from "../core/policy/spelling.js";
import type { Environment } from "../core/policy/upstream.js";
import { expectKeys, within } from "../core/validate.js";
import { Gate, type GateHooks } from "../gate/gate.js";
import { readConfigFile } from "./file.js";
import { readFixedAnswers } from "./fixed-answers.js";
import { CONFIG, type FlagValues } from "./flags.js";
import { flagLayer, type Layer, type Settings, variableLayer } from "./layers.js";

export const SETTING_KEYS: readonly string[] = Object.keys(SETTINGS);

export interface Config {
  /** Weakest first. */
  readonly layers: readonly Layer[];
  readonly path: string | undefined;
  /** The file's `clients`, unread. Only the proxy uses it. */
  readonly clients: unknown;
}

/** No file is looked for: an agent could write one into the working directory and lift its own guard. */
function configPath(flags: FlagValues, environment: Environment): string | undefined {
  const given = flags.config;
  const [place, paths] =
    typeof given === "object" ? [CONFIG.flag, given] : [CONFIG.variable, [environment[CONFIG.variable]]];
  const [path] = paths;
  if (paths.length > 1 || path === "" || path?.includes("://"))
    throw new ConfigError(`${place}: takes the path of one file.`);
  return path;
}

export function loadConfig(flags: FlagValues, environment: Environment = process.env): Config {
  const layers = [variableLayer(environment), flagLayer(flags)];
  const path = configPath(flags, environment);
  if (path === undefined) return { layers, path, clients: undefined };
  const file = within(path, () => expectKeys(readConfigFile(path), [...SETTING_KEYS, "clients", "$schema"], "config"));
  const { clients, $schema: _, ...settings } = file;
  return { layers: [{ source: "file", settings, placeOf: (key) => `${path}: ${key}` }, ...layers], path, clients };
}

/** A setting that a stronger layer overrides must still be right. */
function validate({ settings: { resolve, ...options }, placeOf }: Layer): void {
  compilePolicy(options, { environment: {}, placeOf });
  within(placeOf("resolve"), () => readFixedAnswers(resolve));
}

export interface GateSettings extends GateHooks {
  /** Set by a command that stays running, which need not keep its lookups out of its own process. */
  readonly longLived?: boolean;
  readonly environment?: Environment;
}

export function gateOfLayers(
  layers: readonly Layer[],
  { longLived, onRefusal, environment = process.env }: GateSettings = {},
): Gate {
  const merged: Settings = { upstreamProxy: "env" };
  for (const layer of layers) {
    const given = Object.entries(layer.settings).filter(([, value]) => value !== undefined);
    if (given.length > 0) validate(layer);
    Object.assign(merged, Object.fromEntries(given));
  }
  merged.deny = layers.flatMap(({ settings }) => settings.deny ?? []);
  const { resolve, ...options } = merged;
  const policy = compilePolicy(options, {
    environment,
    placeOf: (option) => (option === "upstreamProxy" ? "The environment's proxy" : option),
    // A hint points to where the setting is made now, because a stronger source would replace its list.
    spelling: (setting) => layers.findLast(({ settings }) => settings[setting] !== undefined)?.source ?? "flag",
  });
  return new Gate(policy, { fixedAnswers: readFixedAnswers(resolve), exitsPromptly: !longLived, onRefusal });
}

export function loadGate(flags: FlagValues, settings: GateSettings = {}): Gate {
  return gateOfLayers(loadConfig(flags, settings.environment).layers, settings);
}
