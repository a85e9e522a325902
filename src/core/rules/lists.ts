// How each list option reads its rules.
import { FLOOR_RANGES, isIpv4LinkLocal, isKnownEndpoint, isMetadataName } from "../address/metadata.js";
import { contains, formatRange, overlaps, type Range } from "../address/range.js";
import { LINK_LOCAL, LOOPBACK, PRIVATE_NETWORKS, UNSPECIFIED } from "../address/special.js";
import { WRAPPING_RANGES } from "../address/wrapped.js";
import { ConfigError } from "../errors.js";
import { decodeLabel, encodeLabel, mapDeviations } from "../url/idna.js";
import { quoted, readItems, readList } from "../validate.js";
import { type Rule, readRange, readRule } from "./rule.js";
import { RuleSet } from "./rule-set.js";

function isSingleLinkLocal(rule: Rule): boolean {
  return "range" in rule && rule.range.prefix === 32 && isIpv4LinkLocal(rule.range.first);
}

/** A rule that the floor would overrule in full does not work as it reads. */
function readAllowingRule(text: string): Rule {
  const rule = readRule(text);
  if ("name" in rule) {
    if (!rule.itself || !isMetadataName(rule.name)) return rule;
  } else {
    const { first, last } = rule.range;
    const block = FLOOR_RANGES.find((range) => contains(range, first) && contains(range, last));
    if (first === last ? !isKnownEndpoint(first) : !block) return rule;
    if (first !== last && isIpv4LinkLocal(first)) {
      throw new ConfigError(`${quoted(text)}: link-local addresses are allowed one at a time, such as "169.254.1.2".`);
    }
  }
  throw new ConfigError(`${quoted(text)} is a cloud metadata endpoint, which no rule can allow. Remove it.`);
}

export interface PrivateRules {
  readonly all: boolean;
  readonly rules: RuleSet;
  /** The floor's one exception. */
  readonly linkLocal: RuleSet;
}

export function readAllowPrivate(value: unknown = false): PrivateRules {
  const rules = typeof value === "boolean" ? [] : readList(value, "localhost:3000", readAllowingRule);
  return { all: value === true, rules: new RuleSet(rules), linkLocal: new RuleSet(rules.filter(isSingleLinkLocal)) };
}

export function readOnly(value: unknown): RuleSet | undefined {
  return value === undefined ? undefined : new RuleSet(readItems(value, "example.com", readAllowingRule));
}

/** A deny rule also covers the other ways of reaching the same place. */
function widen(text: string): Rule[] {
  const written = readRule(text);
  const rule = written.portImplied ? { ...written, port: undefined } : written;
  const alongWith = (ranges: readonly Range[]): Rule[] => [
    rule,
    ...ranges.map((range) => ({ range, port: rule.port })),
  ];
  if ("range" in rule) return alongWith(LOOPBACK.some((range) => overlaps(range, rule.range)) ? UNSPECIFIED : []);
  if (rule.name === "localhost" && rule.itself) return alongWith([...LOOPBACK, ...UNSPECIFIED]);
  if (!rule.name.includes("xn--") || text.toLowerCase().includes("xn--")) return [rule];
  const idna2003 = rule.name.split(".").map((label) => encodeLabel(mapDeviations(decodeLabel(label) ?? label)));
  return [rule, { ...rule, name: idna2003.join(".") }];
}

function* denyRules(value: unknown): Generator<Rule> {
  for (const rules of readItems(value, "example.com", widen)) yield* rules;
}

export function readDeny(value: unknown = []): RuleSet {
  return new RuleSet(denyRules(value));
}

const REAL_HOSTS = [
  ...LOOPBACK,
  ...UNSPECIFIED,
  ...LINK_LOCAL,
  ...PRIVATE_NETWORKS,
  ...FLOOR_RANGES,
  ...WRAPPING_RANGES,
];

function readFakeIpRange(text: string): Rule {
  const range = readRange(text);
  if (!range) throw new ConfigError(`${quoted(text)} is not a CIDR block, such as "198.18.0.0/15".`);
  const real = REAL_HOSTS.find((other) => overlaps(other, range));
  if (real) {
    throw new ConfigError(
      `${quoted(text)} overlaps ${formatRange(real)}, where real hosts live. Give the VPN's own pool, such as "198.18.0.0/15".`,
    );
  }
  return { range, port: undefined };
}

export function readFakeIpRanges(value: unknown = []): RuleSet {
  return new RuleSet(readItems(value, "198.18.0.0/15", readFakeIpRange));
}
