// From the options of one source to checked and indexed values.
import { ConfigError } from "../errors.js";
import type { Problems } from "../problems.js";
import type { RuleSet } from "../rules/rule-set.js";
import { expectKeys, LONGEST_TIMER_MS, readBoolean, readFunction, readInteger } from "../validate.js";
import type { Work } from "../work.js";
import { readNoProxy, type SkipsProxy } from "./no-proxy.js";
import type { GuardOptions, OptionName } from "./options.js";
import { type Origin, type PrivateRules, readAllowPrivate, readFakeIpRanges, readWithFiles } from "./read-rules.js";
import { readUpstreamProxy, type UpstreamProxies } from "./upstream.js";

interface Values {
  allowPrivate: PrivateRules;
  only: RuleSet;
  deny: RuleSet;
  ports: ReadonlySet<number>;
  fakeIpRanges: RuleSet;
  upstreamProxy: UpstreamProxies | "env";
  noProxy: SkipsProxy;
  proxyResolves: boolean;
  resolver: GuardOptions["resolver"];
  dnsTimeoutMs: number;
  onDecision: GuardOptions["onDecision"];
}

/** A value is undefined if the source does not set it. List files are part of `only` and `deny` by now. */
export type CompiledOptions = {
  readonly [Name in Exclude<OptionName, "onlyFiles" | "denyFiles">]: Values[Name] | undefined;
};

export const OPTION_NAMES = Object.keys({
  allowPrivate: 0,
  only: 0,
  onlyFiles: 0,
  deny: 0,
  denyFiles: 0,
  ports: 0,
  fakeIpRanges: 0,
  upstreamProxy: 0,
  noProxy: 0,
  proxyResolves: 0,
  resolver: 0,
  dnsTimeoutMs: 0,
  onDecision: 0,
} satisfies Record<OptionName, 0>) as readonly OptionName[];

function readPorts(value: unknown): Set<number> {
  if (!Array.isArray(value))
    throw new ConfigError('must be a list of numbers and ranges, such as [443, "1025-65535"].');
  const ports = new Set<number>();
  for (const item of value) {
    const range = typeof item === "string" ? /^(\d+) ?- ?(\d+)$/.exec(item.trim())?.slice(1).map(Number) : undefined;
    const [first, last] = range ?? [item, item];
    if (!(Number.isInteger(first) && first >= 1 && first <= last && last <= 65_535)) {
      throw new ConfigError('each port must be a whole number from 1 to 65535, or a range such as "1025-65535".');
    }
    for (let port = first; port <= last; port++) ports.add(port);
  }
  return ports;
}

/** Notes each fault in `problems`. The result must not be used if there is one. */
export function* readOptions(options: unknown, origin: Origin, problems: Problems): Work<CompiledOptions> {
  const given: { [Name in OptionName]?: unknown } = expectKeys(options, OPTION_NAMES);
  const has = (...names: OptionName[]): boolean => names.some((name) => given[name] !== undefined);
  const read = <T>(name: OptionName, reader: (value: unknown) => T): T | undefined =>
    has(name) ? problems.attempt(origin.placeOf(name), () => reader(given[name])) : undefined;
  const { allowPrivate, only, onlyFiles, deny, denyFiles, fakeIpRanges } = given;
  return {
    allowPrivate: has("allowPrivate") ? yield* readAllowPrivate(allowPrivate, origin, problems) : undefined,
    only: has("only", "onlyFiles") ? yield* readWithFiles("only", only, onlyFiles, origin, problems) : undefined,
    deny: has("deny", "denyFiles") ? yield* readWithFiles("deny", deny, denyFiles, origin, problems) : undefined,
    ports: read("ports", readPorts),
    fakeIpRanges: has("fakeIpRanges") ? yield* readFakeIpRanges(fakeIpRanges, origin, problems) : undefined,
    upstreamProxy: read("upstreamProxy", (value) => (value === "env" ? value : readUpstreamProxy(value, {}))),
    noProxy: read("noProxy", (value) => readNoProxy(value, (text) => problems.warn(origin.placeOf("noProxy"), text))),
    proxyResolves: read("proxyResolves", readBoolean),
    resolver: read("resolver", readFunction<Values["resolver"]>),
    dnsTimeoutMs: read("dnsTimeoutMs", (value) => readInteger(value, 1, LONGEST_TIMER_MS)),
    onDecision: read("onDecision", readFunction<Values["onDecision"]>),
  };
}
