import { ConfigError } from "../errors.js";
import { type PrivateRules, readAllowPrivate, readDeny, readFakeIpRanges, readOnly } from "../rules/lists.js";
import type { RuleSet } from "../rules/rule-set.js";
import type { Target } from "../url/target.js";
import { expectKeys, LONGEST_TIMER_MS, readBoolean, readFunction, readInteger, within } from "../validate.js";
import type { GuardOptions, OptionName } from "./options.js";
import type { Spelling } from "./spelling.js";
import { type Environment, readNoProxy, readUpstreamProxy, type UpstreamProxies } from "./upstream.js";

/** Options, checked and indexed. It shares nothing with the object that it was read from. */
export interface Policy {
  readonly allowPrivate: PrivateRules;
  readonly only: RuleSet | undefined;
  readonly deny: RuleSet;
  readonly ports: ReadonlySet<number> | undefined;
  readonly fakeIpRanges: RuleSet;
  readonly upstreamProxy: UpstreamProxies;
  readonly skipsProxy: (target: Target) => boolean;
  readonly proxyResolves: boolean;
  readonly resolver: GuardOptions["resolver"];
  readonly dnsTimeoutMs: number;
  readonly onDecision: GuardOptions["onDecision"];
  readonly spelling: Spelling;
}

export interface PolicyContext {
  /** Read only if `upstreamProxy` is `"env"`. */
  readonly environment: Environment;
  readonly spelling?: Spelling;
  /** What an error calls an option, where that is not its key. */
  readonly placeOf?: (option: OptionName) => string;
}

export const OPTION_NAMES: readonly OptionName[] = [
  "allowPrivate",
  "only",
  "deny",
  "ports",
  "fakeIpRanges",
  "upstreamProxy",
  "noProxy",
  "proxyResolves",
  "resolver",
  "dnsTimeoutMs",
  "onDecision",
];

const DEFAULT_DNS_TIMEOUT_MS = 5000;

function readPorts(value: unknown): Set<number> | undefined {
  if (value === undefined) return undefined;
  if (!Array.isArray(value)) throw new ConfigError("must be a list of numbers, such as [80, 443].");
  return new Set(Array.from(value, (port: unknown) => within("each port", () => readInteger(port, 1, 65_535))));
}

export function compilePolicy(options: unknown, { environment, spelling, placeOf }: PolicyContext): Policy {
  const given = expectKeys(options, OPTION_NAMES);
  const read = <T>(option: OptionName, reader: (value: unknown) => T): T =>
    within(placeOf?.(option) ?? option, () => reader(given[option]));
  const proxyVariables = given.upstreamProxy === "env" ? environment : {};
  return Object.freeze({
    allowPrivate: read("allowPrivate", readAllowPrivate),
    only: read("only", readOnly),
    deny: read("deny", readDeny),
    ports: read("ports", readPorts),
    fakeIpRanges: read("fakeIpRanges", readFakeIpRanges),
    upstreamProxy: read("upstreamProxy", (value) => readUpstreamProxy(value, proxyVariables)),
    skipsProxy: read("noProxy", (value) => readNoProxy(value, proxyVariables)),
    proxyResolves: read("proxyResolves", (value = false) => readBoolean(value)),
    resolver: read("resolver", readFunction<Policy["resolver"]>),
    dnsTimeoutMs: read("dnsTimeoutMs", (value = DEFAULT_DNS_TIMEOUT_MS) => readInteger(value, 1, LONGEST_TIMER_MS)),
    onDecision: read("onDecision", readFunction<Policy["onDecision"]>),
    spelling: spelling ?? (() => "option" as const),
  });
}
