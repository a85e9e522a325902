import { readFileSync, statSync } from "node:fs";
import { hostname } from "node:os";
import { formatIp, parseIp } from "../../core/address/ip.js";

const PATH = "/etc/hosts";
const FRESH_FOR_MS = 1000;
/** An advert blocker's file gives one address tens of thousands of names. */
const MAX_NAMES = 32;

function parse(text: string): Map<string, string[]> {
  const byAddress = new Map<string, string[]>();
  for (const line of text.split("\n")) {
    const [written = "", ...names] = line.replace(/#.*/, "").trim().toLowerCase().split(/\s+/);
    const ip = parseIp(written);
    if (ip === undefined) continue;
    const address = formatIp(ip);
    const known = byAddress.get(address) ?? [];
    if (known.length < MAX_NAMES) byAddress.set(address, [...known, ...names].slice(0, MAX_NAMES));
  }
  return byAddress;
}

/** The command reads the hosts file by itself, so these names reach us only as their addresses. */
export class HostsFile {
  #byAddress = new Map<string, string[]>();
  #modifiedMs: number | undefined;
  #lookedAt = Number.NEGATIVE_INFINITY;

  namesOf(address: string): readonly string[] {
    this.#refresh();
    return this.#byAddress.get(address) ?? [];
  }

  /** The addresses of the machine's own name. In a container they are not loopback. */
  ownAddresses(): string[] {
    this.#refresh();
    const own = hostname().toLowerCase();
    return [...this.#byAddress].flatMap(([address, names]) => (names.includes(own) ? address : []));
  }

  #refresh(): void {
    if (performance.now() - this.#lookedAt <= FRESH_FOR_MS) return;
    this.#lookedAt = performance.now();
    try {
      const { mtimeMs } = statSync(PATH);
      if (mtimeMs !== this.#modifiedMs) this.#byAddress = parse(readFileSync(PATH, "utf8"));
      this.#modifiedMs = mtimeMs;
    } catch {
      // What was read last still stands.
    }
  }
}
