// What our DNS answers. The gate judges each name first, and sends no query for one that it refuses by name.
import type { Answer } from "dns-packet";
import { isLocalhost } from "../../../core/url/host.js";
import type { RefusalRecord } from "../../../core/verdict/refusal.js";
import { lookupRecords, type RecordType } from "../../../gate/dns/records.js";
import type { AdmitOptions, AdmittedName, Gate } from "../../../gate/gate.js";
import type { AddressBook } from "./address-book.js";
import type { Outcome } from "./dns-messages.js";
import type { LocalhostPorts } from "./localhost-ports.js";
import { readSearchSettings, SearchList } from "./search-list.js";

/** Questions past this many at once fail straight away. */
const MAX_UNDER_WAY = 1024;

/** The `_service._protocol.` of RFC 2782, which stands before the host that the user has in mind. */
const SERVICE_LABELS = /^_[a-z0-9-]{1,15}\._(?:tcp|udp)\./;

const isDenied = (judged: { ok: true } | RefusalRecord): boolean => !judged.ok && judged.refusal.code === "denied";
const isNotListed = (judged: AdmittedName | RefusalRecord): boolean =>
  !judged.ok && judged.refusal.code === "not-listed";

export class Names {
  readonly #gate: Gate;
  readonly #options: AdmitOptions;
  readonly #book: AddressBook;
  readonly #localhost: LocalhostPorts;
  readonly #search = new SearchList(readSearchSettings());
  #underWay = 0;

  constructor(gate: Gate, options: AdmitOptions, book: AddressBook, localhost: LocalhostPorts) {
    this.#gate = gate;
    this.#options = options;
    this.#book = book;
    this.#localhost = localhost;
  }

  readonly answer = async (name: string, type: string): Promise<Outcome> => {
    if (this.#underWay >= MAX_UNDER_WAY) return "failed";
    this.#underWay++;
    try {
      if (type === "A" || type === "AAAA") return await this.#addresses(name, type);
      if (type === "SRV" || type === "TXT" || type === "MX") return await this.#records(name, type);
      // HTTPS and SVCB are among the rest: they could hand a client the key to hide its TLS name with.
      return type === "PTR" ? "no-such-name" : [];
    } finally {
      this.#underWay--;
    }
  };

  /** Reports the refusals that were held back. */
  flush(): void {
    this.#search.flush();
  }

  /**
   * A name that already has a search domain is looked up as it stands. Any other gets the machine's search list, so that
   * a rule for the short name `db` works although `db.corp.example` was refused.
   */
  async #judge(name: string, options = this.#options): Promise<AdmittedName | RefusalRecord> {
    const stems = this.#search.stemsOf(name);
    for (const stem of stems) {
      // A name that is denied on every port must not get out with a search domain after it. Asking about one port
      // first spares all other names a lookup.
      const judged = isDenied(this.#gate.prejudge(`http://${stem}/`)) && (await this.#gate.judgeName(stem, options));
      if (judged && isDenied(judged)) return judged;
    }
    return this.#gate.judgeName(stems.length > 0 ? `${name}.` : name, options);
  }

  async #addresses(name: string, type: "A" | "AAAA"): Promise<Outcome> {
    const judged = await this.#judge(name);
    // A name of localhost needs no rule to be looked up, as a server inside needs none.
    const isLocal = isLocalhost(name);
    if (!judged.ok)
      return isLocal ? [{ name, type, data: type === "A" ? "127.0.0.1" : "::1" }] : this.#refuse(name, judged);
    // Some queries name an address, which is no name to remember.
    if (judged.target.ip !== undefined) return "no-such-name";
    // An address for every guess would end the search at its first.
    if (judged.addresses.length === 0 && this.#search.isTriedFirst(name)) return "no-such-name";
    this.#search.found(name);
    const addresses = this.#book.enter(judged);
    await this.#localhost.openFor(judged.target.host, addresses);
    return addresses
      .filter((data) => data.includes(":") === (type === "AAAA"))
      .map((data): Answer => ({ name, type, data }));
  }

  async #records(name: string, type: RecordType): Promise<Outcome> {
    const host = name.replace(SERVICE_LABELS, "");
    const enforcing = { ...this.#options, reportOnly: false };
    let judged = await this.#judge(name, enforcing);
    if (isNotListed(judged) && host !== name) judged = await this.#judge(host, enforcing);
    const isWaived = isNotListed(judged) && this.#options.reportOnly;
    if (isWaived) judged = await this.#judge(name);
    // A name that has these records often has no address.
    if (!judged.ok && judged.refusal.code !== "dns-failed") return this.#refuse(name, judged);
    const records = await lookupRecords(this.#gate, name, type);
    if (typeof records === "string" || records.length === 0) return records;
    this.#search.found(name);
    // No connection to this name may follow, so this is where the log hears of it.
    const outcome = isWaived
      ? ({ outcome: "reported", code: "not-listed" } as const)
      : ({ outcome: "allowed" } as const);
    this.#options.onDecision?.({ door: "run", ...outcome, host });
    return records;
  }

  #refuse(name: string, record: RefusalRecord): Outcome {
    // A query for what is no host name, such as the root, is nothing that the user could allow.
    if (record.host !== undefined)
      this.#search.refused(name, () => this.#gate.report(record, "run", this.#options.onDecision));
    return record.refusal.code === "dns-timeout" || record.refusal.code === "internal-error"
      ? "failed"
      : "no-such-name";
  }
}
