// A captured connection has only an address and a port. This finds the names that it may stand for, and has the gate
// judge each of them.
import { formatIp, type Ip } from "../../../core/address/ip.js";
import type { Route } from "../../../core/verdict/judge-answer.js";
import type { RefusalRecord } from "../../../core/verdict/refusal.js";
import type { AdmitOptions, AdmittedName, Gate } from "../../../gate/gate.js";
import type { HostsFile } from "../hosts-file.js";
import type { AddressBook } from "./address-book.js";

type Judgement = Route | RefusalRecord;

interface Candidate {
  readonly host: string;
  /** The answer that our DNS gave for it. A name from the hosts file has none. */
  readonly resolved?: AdmittedName;
}

export class Destinations {
  readonly #gate: Gate;
  readonly #options: AdmitOptions;
  readonly #book: AddressBook;
  readonly #hosts: HostsFile;

  constructor(gate: Gate, options: AdmitOptions, book: AddressBook, hosts: HostsFile) {
    this.#gate = gate;
    this.#options = options;
    this.#book = book;
    this.#hosts = hosts;
  }

  /** The first name that is allowed wins. Failing that the address is judged alone, unless a name of it is denied. */
  async judge(ip: Ip, port: number): Promise<Judgement> {
    const refusals: RefusalRecord[] = [];
    // Under report-only, an unlisted name in the hosts file is no news if another name or the address is listed.
    let waived: Route | undefined;
    for (const candidate of this.#namesOf(ip)) {
      const judgement = await this.#judgeAs(candidate, ip, port);
      if (!judgement) continue;
      if (!judgement.ok) refusals.push(judgement);
      else if (judgement.isWaived && !candidate.resolved) waived ??= judgement;
      else return judgement;
    }
    const byFloor = refusals.find(({ refusal }) => refusal.code === "denied" || refusal.code === "metadata");
    if (byFloor) return waived ?? byFloor;
    const alone = await this.#gate.judgeEndpoint(endpointOf(formatIp(ip), port), this.#options);
    if (alone.ok) return alone.isWaived ? (waived ?? alone) : alone;
    return waived ?? refusals[0] ?? alone;
  }

  /** Every name from our DNS under which the connection is allowed. We cannot tell which of them the command meant. */
  async allowedNames(ip: Ip, port: number): Promise<string[]> {
    const judgements = await Promise.all(
      this.#namesOf(ip).map((candidate) => candidate.resolved && this.#judgeAs(candidate, ip, port)),
    );
    return judgements.flatMap((judgement) => (judgement?.ok ? judgement.target.host : []));
  }

  #namesOf(ip: Ip): Candidate[] {
    const address = formatIp(ip);
    const isLocalhost = address === "127.0.0.1" || address === "::1";
    const fromHosts = new Set([...(isLocalhost ? ["localhost"] : []), ...this.#hosts.namesOf(address)]);
    return [
      ...this.#book.namesOf(address).map((resolved) => ({ host: resolved.target.host, resolved })),
      ...Array.from(fromHosts, (host) => ({ host })),
    ];
  }

  /** Gives undefined for a line of the hosts file that the gate's resolver does not bear out. */
  async #judgeAs({ host, resolved }: Candidate, ip: Ip, port: number): Promise<Judgement | undefined> {
    const judgement = await this.#gate.judgeEndpoint(endpointOf(host, port), {
      ...this.#options,
      resolved,
      preferred: ip,
    });
    if (resolved) return judgement;
    if (judgement.ok) return judgement.answer.addresses.some((address) => address.ip === ip) ? judgement : undefined;
    return judgement.host === undefined || judgement.refusal.code.startsWith("dns-") ? undefined : judgement;
  }
}

/** The scheme only picks the upstream proxy. */
const endpointOf = (host: string, port: number) => ({ host, port, scheme: port === 80 ? "http" : "https" }) as const;
