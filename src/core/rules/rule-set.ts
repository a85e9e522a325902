import type { Ip } from "../address/ip.js";
import { bitsOf } from "../address/range.js";
import { MAX_NAME_LENGTH } from "../url/faults.js";
import type { Rule } from "./rule.js";

/** `true` stands for every port. */
type Ports = true | Set<number>;

function addPort<Key>(index: Map<Key, Ports>, key: Key, port: number | undefined): void {
  if (port === undefined) {
    index.set(key, true);
    return;
  }
  const ports = index.get(key) ?? new Set<number>();
  if (ports !== true) index.set(key, ports.add(port));
}

function hasPort(ports: Ports | undefined, port: number | undefined): boolean {
  return ports !== undefined && (ports === true || port === undefined || ports.has(port));
}

function networkOf(ip: Ip, prefix: number): number | string {
  if (typeof ip === "number") return prefix === 0 ? 0 : ip >> (32 - prefix);
  // A Map hashes only a bigint's lowest 64 bits, so addresses that differ above them would share one bucket.
  return (ip >> BigInt(128 - prefix)).toString(32);
}

const DOT = 0x2e;

/** One step of FNV-1a. Names are hashed from their end, so one pass yields the hash of every parent domain. */
const hashStep = (hash: number, code: number): number => Math.imul(hash ^ code, 0x01000193);

function hashOf(name: string): number {
  let hash = 0;
  for (let index = name.length - 1; index >= 0; index--) hash = hashStep(hash, name.charCodeAt(index));
  return hash;
}

/**
 * Rules, indexed so that a match costs one look-up for each label of a name or each prefix length in use, however
 * many rules there are. An undefined port in a query means "unknown", and matches a rule with any port.
 */
export class RuleSet {
  readonly #names = new Map<string, Ports>();
  readonly #parents = new Map<string, Ports>();
  readonly #ipv4 = new Map<number, Map<number | string, Ports>>();
  readonly #ipv6 = new Map<number, Map<number | string, Ports>>();
  /** A slot is set for each rule's name. It spares most queries the look-ups, which cost more than all the rest. */
  readonly #nameFilter: Uint8Array;

  /** Rules that come one at a time die young, so the garbage collector need not move a long list of them. */
  constructor(rules: Iterable<Rule>) {
    const hashes: number[] = [];
    for (const rule of rules) {
      if ("name" in rule) {
        if (rule.itself) addPort(this.#names, rule.name, rule.port);
        if (rule.subdomains) addPort(this.#parents, rule.name, rule.port);
        hashes.push(hashOf(rule.name));
      } else {
        const { first, prefix } = rule.range;
        const byPrefix = bitsOf(first) === 32 ? this.#ipv4 : this.#ipv6;
        const networks = byPrefix.get(prefix) ?? new Map<number | string, Ports>();
        byPrefix.set(prefix, networks);
        addPort(networks, networkOf(first, prefix), rule.port);
      }
    }
    this.#nameFilter = new Uint8Array(hashes.length * 32);
    for (const hash of hashes) this.#nameFilter[(hash >>> 1) % this.#nameFilter.length] = 1;
  }

  hasName(name: string, port: number | undefined): boolean {
    const filter = this.#nameFilter;
    if (filter.length === 0) return false;
    let hash = 0;
    for (let start = name.length; start >= Math.max(0, name.length - MAX_NAME_LENGTH); start--) {
      const before = start === 0 ? DOT : name.charCodeAt(start - 1);
      if (before === DOT && filter[(hash >>> 1) % filter.length] === 1) {
        if (hasPort((start === 0 ? this.#names : this.#parents).get(name.slice(start)), port)) return true;
      }
      hash = hashStep(hash, before);
    }
    return false;
  }

  hasAddress(ip: Ip, port: number | undefined): boolean {
    for (const [prefix, networks] of bitsOf(ip) === 32 ? this.#ipv4 : this.#ipv6) {
      if (hasPort(networks.get(networkOf(ip, prefix)), port)) return true;
    }
    return false;
  }
}
