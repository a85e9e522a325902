// Which ports of localhost are captured. A captured connection succeeds before it is judged, so a port that no rule could
// open is left alone: it refuses at once, and a program that probes it finds it free. This allows nothing by itself.
import { parseIp } from "../../../core/address/ip.js";
import type { Policy } from "../../../core/policy/policy.js";
import type { HostsFile } from "../hosts-file.js";
import { LOCALHOST, type PortRange, type Routing } from "../sandbox/routing.js";

const EVERY_PORT: PortRange = [1, 65_535];

/** No rule names port 0, so only a rule for every port matches it. */
const UNNAMED_PORT = 0;

export class LocalhostPorts {
  readonly #rules: Policy["allowPrivate"];
  readonly #routing: Routing;
  /** Each range that has been asked for, with the promise that it is captured. */
  readonly #opened = new Map<string, Promise<void>>();

  constructor({ allowPrivate }: Policy, routing: Routing) {
    this.#rules = allowPrivate;
    this.#routing = routing;
  }

  /** Captures the ports that rules open for localhost's addresses, and for the names that the hosts file gives them. */
  openAtStart(hosts: HostsFile): Promise<void> {
    const { all, rules } = this.#rules;
    if (all) return this.#open([EVERY_PORT]);
    if (rules.lists.length === 0) return Promise.resolve();
    const names = ["localhost", ...LOCALHOST.flatMap((address) => hosts.namesOf(address))];
    const ips = LOCALHOST.flatMap((address) => parseIp(address) ?? []);
    return this.#open(
      this.#portsWhere(
        (port) => names.some((name) => rules.matchName(name, port)) || ips.some((ip) => rules.matchAddress(ip, port)),
      ),
    );
  }

  /** The same for a name that DNS has just led to these addresses. */
  async openFor(name: string, addresses: readonly string[]): Promise<void> {
    if (!addresses.some((address) => LOCALHOST.includes(address))) return;
    await this.#open(this.#portsWhere((port) => this.#rules.rules.matchName(name, port)));
  }

  #portsWhere(matches: (port: number) => unknown): PortRange[] {
    if (matches(UNNAMED_PORT)) return [EVERY_PORT];
    const named = new Set(this.#rules.rules.lists.flatMap(({ index }) => [...index.ports]));
    return [...named].filter(matches).map((port) => [port, port]);
  }

  async #open(ranges: readonly PortRange[]): Promise<void> {
    const added = ranges.filter((range) => !this.#opened.has(String(range)));
    const forwarded = this.#routing.forward(added);
    for (const range of added) this.#opened.set(String(range), forwarded);
    await Promise.all(ranges.map((range) => this.#opened.get(String(range))));
  }
}
