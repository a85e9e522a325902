import { resolve as resolvePath } from "node:path";
import { ConfigError } from "../core/errors.js";
import type { GuardOptions } from "../core/policy/options.js";
import { DEFAULT_DNS_TIMEOUT_MS } from "../core/policy/policy.js";
import { isFileName } from "../core/policy/read-rules.js";
import { expectKeys, isRecord } from "../core/validate.js";
import { createResolve } from "../gate/dns/resolve.js";
import { compileLayers } from "./compile.js";
import type { Layer, Settings } from "./layers.js";
import { loadConfig } from "./load.js";
import { emitWarning } from "./options.js";

/** The options of `loadOptions`. */
export interface LoadOptions {
  /** The config file. Default: the one that `SAMEHOST_CONFIG` names, if any. */
  file?: string;
  /** Where the `SAMEHOST_*` variables are read. Default `process.env`. */
  env?: Readonly<Record<string, string | undefined>>;
}

/** A layer's settings, made to mean the same outside it. */
function standalone({ settings, folder }: Layer): Settings {
  const entries = Object.entries(settings).flatMap(([key, value]) => {
    if (value === undefined) return [];
    if (!Array.isArray(value)) return [[key, value]];
    if (key.endsWith("Files")) return [[key, value.map((path: string) => resolvePath(folder, path.trim()))]];
    // A config file may hold a rule that looks like a file's name. With a dot, it is the same rule and no error.
    const isRules = ["allowPrivate", "only", "deny"].includes(key);
    return [[key, isRules ? value.map((rule: string) => (isFileName(rule.trim()) ? `.${rule.trim()}` : rule)) : value]];
  });
  return Object.fromEntries(entries);
}

function merge(weaker: GuardOptions, stronger: GuardOptions): GuardOptions {
  const { only: _, onlyFiles: __, ...unlisted } = weaker;
  const merged = {
    ...(Object.hasOwn(stronger, "only") || Object.hasOwn(stronger, "onlyFiles") ? unlisted : weaker),
    ...stronger,
  };
  for (const key of ["deny", "denyFiles"] as const) {
    if (Object.hasOwn(weaker, key) && Object.hasOwn(stronger, key))
      merged[key] = [weaker[key] ?? [], stronger[key] ?? []].flat();
  }
  return merged;
}

/**
 * The policy that the commands would use, from the config file and the `SAMEHOST_*` variables, as options for
 * `createGuard`. Throws a `ConfigError` that names the file or variable at fault.
 *
 * @example
 * const guard = createGuard({ ...loadOptions(), onDecision: console.error });
 */
export function loadOptions(options: LoadOptions = {}): GuardOptions {
  const { file, env = process.env } = expectKeys(options, ["file", "env"]);
  if (file !== undefined && (typeof file !== "string" || file === "")) throw new ConfigError("file: must be a path.");
  if (!isRecord(env)) throw new ConfigError("env: must be an object, such as process.env.");
  const { layers } = loadConfig({ config: file === undefined ? undefined : [file] }, env);
  const fixedAnswers = compileLayers(layers, emitWarning).findLast((layer) => layer.fixedAnswers)?.fixedAnswers;
  const settings = layers.map((layer) => standalone(layer) as GuardOptions).reduce(merge, { upstreamProxy: "env" });
  const { resolve: _, ...loaded } = settings as GuardOptions & Settings;
  if (!fixedAnswers) return loaded;
  const timeoutMs = loaded.dnsTimeoutMs ?? DEFAULT_DNS_TIMEOUT_MS;
  const lookUp = createResolve({ resolver: undefined, timeoutMs, fixedAnswers });
  const resolver = async (host: string): Promise<string[]> =>
    (await lookUp({ host, ip: undefined, rooted: false })).addresses.map(({ text }) => text);
  return { ...loaded, resolver };
}
