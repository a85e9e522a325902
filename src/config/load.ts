// The commands' policy: flags over variables over the config file, but `deny` adds up across all three.
import { writeSync } from "node:fs";
import { dirname } from "node:path";
import { ConfigError } from "../core/errors.js";
import { type Phrase, policyOf } from "../core/policy/policy.js";
import type { Environment } from "../core/policy/upstream.js";
import { expectKeys, ownProperties, within } from "../core/validate.js";
import { Gate, type GateHooks } from "../gate/gate.js";
import { printable } from "../support/printable.js";
import { compileLayers, type OnWarning } from "./compile.js";
import { type ConfigFile, readConfigFile } from "./file.js";
import { flagLayer, type Layer, type Settings, variableLayer } from "./layers.js";
import { CONFIG, type FlagValues, phrase, SETTING_KEYS, type Source } from "./settings.js";

export interface Config {
  /** Weakest first. */
  readonly layers: readonly Layer[];
  readonly path: string | undefined;
  readonly file: ConfigFile | undefined;
  /** The file's `clients` and `proxy`, unread. Only the proxy uses them. */
  readonly clients: unknown;
  readonly proxy: unknown;
}

/** No file is looked for: an agent could write one into the working directory and lift its own guard. */
export function configPath(flags: FlagValues, environment: Environment = process.env): string | undefined {
  const given = ownProperties(flags).config;
  const variable = Object.hasOwn(environment, CONFIG.variable) ? environment[CONFIG.variable] : undefined;
  const [place, paths] = typeof given === "object" ? [CONFIG.flag, given] : [CONFIG.variable, [variable]];
  const [path] = paths;
  if (paths.length > 1 || path === "" || path?.includes("://")) {
    throw new ConfigError(`${place}: takes the path of one file.`);
  }
  return path;
}

/** `keys` lead from the top of the file to these settings, and `prefix` opens each error's place. */
function fileLayer(path: string, file: ConfigFile, settings: Settings, keys: string, prefix: string): Layer {
  const lineOf = (key: string, index = -1): number | undefined => file.lines.get(keys + key)?.[index];
  return {
    source: "file",
    settings: ownProperties(settings),
    folder: dirname(path),
    sharing: file,
    placeOf(key, index) {
      const line = lineOf(key, index);
      return `${prefix}${line ? `line ${line}: ` : ""}${key}`;
    },
    sourceOf(key, index) {
      const line = lineOf(key, index);
      return line ? `${path}:${line}` : `${path}: ${keys}${key}`;
    },
  };
}

/** A named client's own settings, to lay over the config's. Its errors leave the file and the client to the caller. */
export function clientLayer({ path, file }: Config, name: string, settings: Settings): Layer {
  return { ...fileLayer(path as string, file as ConfigFile, settings, `clients.${name}.`, ""), client: name };
}

/** `read` is for a caller that has parsed the file already, on another thread. */
export function loadConfig(flags: FlagValues, environment: Environment = process.env, read = readConfigFile): Config {
  const layers = [variableLayer(environment), flagLayer(flags)];
  const path = configPath(flags, environment);
  if (path === undefined) return { layers, path, file: undefined, clients: undefined, proxy: undefined };
  const file = read(path);
  const keys = [...SETTING_KEYS, "clients", "proxy", "$schema"];
  const { clients, proxy, $schema: _, ...settings } = within(path, () => expectKeys(file.value, keys, "config"));
  return { layers: [fileLayer(path, file, settings, "", `${path}: `), ...layers], path, file, clients, proxy };
}

export interface GateSettings extends GateHooks {
  /** Set by a command that stays running, which need not keep its lookups out of its own process. */
  readonly longLived?: boolean;
  readonly environment?: Environment;
  /** Where a hint puts a setting that is not made yet. Default: in a flag. */
  readonly hintSource?: Source;
  /** Default: standard error. */
  readonly onWarning?: OnWarning;
}

const printWarning: OnWarning = (message) => void writeSync(2, `samehost: warning: ${printable(message)}\n`);

export function gateOfLayers(layers: readonly Layer[], settings: GateSettings = {}): Gate {
  const {
    longLived,
    onRefusal,
    hintSource = "flag",
    environment = process.env,
    onWarning = printWarning,
  } = ownProperties(settings);
  const compiled = compileLayers(layers, onWarning);
  const options = compiled.map((layer) => layer.options);
  const places = layers.map(({ source, client }) => ({ source, under: client ? `, under clients.${client}` : "" }));
  // A hint points to where the setting is made now, because a stronger source would replace its list.
  const inItsSource: Phrase = (key, value) => {
    const strongest = options.findLastIndex((layer) => Reflect.get(layer, key) !== undefined);
    const { source, under } = places[strongest] ?? { source: hintSource, under: "" };
    return phrase(source, key, value) + under;
  };
  const policy = policyOf(options, { environment, upstreamProxy: "env", phrase: inItsSource });
  const fixedAnswers = compiled.findLast((layer) => layer.fixedAnswers)?.fixedAnswers;
  return new Gate(policy, { fixedAnswers, exitsPromptly: !longLived, onRefusal });
}

export function loadGate(flags: FlagValues, settings: GateSettings = {}): Gate {
  return gateOfLayers(loadConfig(flags, ownProperties(settings).environment).layers, settings);
}
