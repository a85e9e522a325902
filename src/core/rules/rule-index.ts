import type { Ip } from "../address/ip.js";
import { bitsOf } from "../address/range.js";
import { MAX_NAME_LENGTH } from "../url/faults.js";
import type { Reach, Rule } from "./rule.js";

/** The id of a rule for every port, or the ids of rules for single ports. */
type Entry = number | Map<number, number>;

function addEntry<Key>(entries: Map<Key, Entry>, key: Key, port: number | undefined, id: number): void {
  const entry = port === undefined ? id : (entries.get(key) ?? new Map<number, number>());
  entries.set(key, typeof entry === "number" ? entry : entry.set(port as number, id));
}

function findEntry<Key>(entries: Map<Key, Entry>, key: Key, port: number | undefined): number | undefined {
  const entry = entries.size > 0 ? entries.get(key) : undefined;
  if (typeof entry !== "object") return entry;
  return port === undefined ? entry.values().next().value : entry.get(port);
}

function networkOf(ip: Ip, prefix: number): number | string {
  if (typeof ip === "number") return prefix === 0 ? 0 : ip >> (32 - prefix);
  // A Map hashes only a bigint's lowest 64 bits, so addresses that differ above them would share one bucket.
  return (ip >> BigInt(128 - prefix)).toString(32);
}

/**
 * Finds a rule's id with one look-up for each label of a name or each prefix length in use, however many rules there
 * are. An undefined port in a query means "unknown", and matches a rule with any port.
 */
export class RuleIndex {
  /** Every port that a rule names. */
  readonly ports = new Set<number>();
  readonly #names: Record<Reach, Map<string, Entry>> = { exact: new Map(), subdomains: new Map(), domain: new Map() };
  readonly #ipv4 = new Map<number, Map<number | string, Entry>>();
  readonly #ipv6 = new Map<number, Map<number | string, Entry>>();

  get hasNames(): boolean {
    const { exact, subdomains, domain } = this.#names;
    return exact.size + subdomains.size + domain.size > 0;
  }

  add(rule: Rule, id: number): void {
    if (rule.port !== undefined) this.ports.add(rule.port);
    if (rule.name !== undefined) {
      addEntry(this.#names[rule.reach], rule.name, rule.port, id);
      return;
    }
    const { first, prefix } = rule.range;
    const byPrefix = bitsOf(first) === 32 ? this.#ipv4 : this.#ipv6;
    const networks = byPrefix.get(prefix) ?? new Map<number | string, Entry>();
    byPrefix.set(prefix, networks);
    addEntry(networks, networkOf(first, prefix), rule.port, id);
  }

  findName(name: string, port: number | undefined): number | undefined {
    const { exact, subdomains, domain } = this.#names;
    let id = findEntry(exact, name, port) ?? findEntry(domain, name, port);
    // The floor asks about text of any length, and no rule is longer than a name.
    let dot = name.indexOf(".", name.length - MAX_NAME_LENGTH - 1);
    for (; id === undefined && dot >= 0; dot = name.indexOf(".", dot + 1)) {
      const parent = name.slice(dot + 1);
      id = findEntry(domain, parent, port) ?? findEntry(subdomains, parent, port);
    }
    return id;
  }

  findAddress(ip: Ip, port: number | undefined): number | undefined {
    for (const [prefix, networks] of bitsOf(ip) === 32 ? this.#ipv4 : this.#ipv6) {
      const id = findEntry(networks, networkOf(ip, prefix), port);
      if (id !== undefined) return id;
    }
    return undefined;
  }
}
