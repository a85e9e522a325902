import type { Ip } from "../core/address/ip.js";
import type { Decision, Door } from "../core/policy/options.js";
import type { Policy } from "../core/policy/policy.js";
import { MAX_URL_LENGTH } from "../core/url/faults.js";
import { floorFault, type Reading, readingsOf } from "../core/url/readings.js";
import { canonicalUrl, readTarget, type Target } from "../core/url/target.js";
import { urlText } from "../core/url/text.js";
import { fixedAnswer } from "../core/verdict/answer.js";
import { type FloorHit, floorOfAnswer, floorOfHost, worstHit } from "../core/verdict/floor.js";
import { OWN_LISTENER_HINT } from "../core/verdict/hints.js";
import { isListed, judgeAnswer, judgeFault, judgeName, type Route, refuseByFloor } from "../core/verdict/judge.js";
import { type Facts, type Refusal, type RefusalCode, type RefusalRecord, refuse } from "../core/verdict/refusal.js";
import { callSafely } from "./call-safely.js";
import { createResolve, type Resolve, type ResolveSettings } from "./dns/resolve.js";
import { isOwnAddress } from "./own-addresses.js";

export interface Allowed {
  ok: true;
  /** The canonical ASCII spelling. Hand this on, not the input. */
  url: string;
  /** Lower-case ASCII, with no brackets and no root dot. */
  host: string;
  port: number;
  addresses: string[];
  /** False where a proxy or a fake-IP VPN does the real resolving, so that the real address went unjudged. */
  resolvedLocally: boolean;
}

export type Verdict = Allowed | Refusal;

export interface AdmitOptions {
  /** Let through what only the `only` list would refuse, and report it. */
  readonly reportOnly?: boolean;
  /** A public verdict hands the name to another machine's resolver, so an internal name never counts as public. */
  readonly mayResolveElsewhere?: boolean;
  /** Gets this decision, as the policy's `onDecision` does. */
  readonly onDecision?: (decision: Decision) => void;
  /** Whether the door itself listens there. No rule allows such a destination. */
  readonly isOwnListener?: (ip: Ip, port: number) => boolean;
}

export interface GateHooks {
  /** Gets each refusal with its message and hint, which a decision lacks. It must not throw. */
  readonly onRefusal?: (refusal: Refusal) => void;
}

/** The refusal in what a gate's method gave, if it gave one. */
export const asRefusal = (result: Target | Route | Refusal | undefined): Refusal | undefined =>
  result && "code" in result ? result : undefined;

const isRecorded = (result: Target | RefusalRecord): result is RefusalRecord => "refusal" in result;

/** Whether a resolver would send a query for it. */
const isResolvable = ({ host, ip }: Reading): boolean => ip === undefined && /^[!-~]{1,253}$/.test(host);

/**
 * One policy at work: it reads, judges, resolves and reports. Every door asks a gate, so all give the same verdict.
 * It opens no socket, and none of its methods throws or rejects.
 */
export class Gate {
  readonly policy: Policy;
  readonly resolve: Resolve;
  readonly #onRefusal: GateHooks["onRefusal"];

  constructor(
    policy: Policy,
    { onRefusal, ...settings }: GateHooks & Pick<ResolveSettings, "fixedAnswers" | "exitsPromptly"> = {},
  ) {
    this.#onRefusal = onRefusal;
    this.policy = policy;
    this.resolve = createResolve({ ...settings, resolver: policy.resolver, timeoutMs: policy.dnsTimeoutMs });
  }

  /** The strict check as far as it goes without DNS: a refusal, or the target that is not refused yet. */
  precheck(url: unknown, door: Door): Target | Refusal {
    try {
      const target = this.#readAndJudgeName(url, false);
      if (isRecorded(target)) return this.#refused(door, target);
      const answer = fixedAnswer(target);
      const route = answer && judgeAnswer(this.policy, target, answer, isOwnAddress);
      return route && !route.ok ? this.#refused(door, route) : target;
    } catch {
      return this.refuse("internal-error", door);
    }
  }

  /** The whole strict check. A route is what `dial` takes. */
  async admit(
    url: unknown,
    door: Door,
    { reportOnly = false, mayResolveElsewhere, onDecision, isOwnListener }: AdmitOptions = {},
  ): Promise<Route | Refusal> {
    try {
      const target = this.#readAndJudgeName(url, reportOnly);
      if (isRecorded(target)) return this.#refused(door, target, onDecision);
      const answer = fixedAnswer(target) ?? (await this.resolve(target));
      const route = judgeAnswer(this.policy, target, answer, isOwnAddress, mayResolveElsewhere);
      const own = isOwnListener && answer.addresses.find(({ ip }) => isOwnListener(ip, target.port));
      if (own && (route.ok || route.refusal.code === "private-address")) {
        const facts = { at: target, address: own.text, hint: OWN_LISTENER_HINT };
        return this.#refused(door, refuse("private-address", facts), onDecision);
      }
      if (!route.ok) return this.#refused(door, route, onDecision);
      const place = { host: target.host, port: target.port, address: route.addresses[0]?.text };
      const outcome: Pick<Decision, "outcome" | "code"> =
        reportOnly && !isListed(this.policy, target)
          ? { outcome: "reported", code: "not-listed" }
          : { outcome: "allowed" };
      this.#report({ door, ...outcome, ...place }, onDecision);
      return route;
    } catch {
      return this.#refused(door, refuse("internal-error"), onDecision);
    }
  }

  async check(url: unknown, door: Door): Promise<Verdict> {
    const route = await this.admit(url, door);
    if (!route.ok) return route;
    const { target, resolvedLocally } = route;
    const addresses = route.addresses.map(({ text }) => text);
    return { ok: true, url: canonicalUrl(target), host: target.host, port: target.port, addresses, resolvedLocally };
  }

  /** The floor as far as it goes without DNS. */
  prefloor(url: unknown, door: Door): Refusal | undefined {
    try {
      const readings = this.#floorReadings(url);
      return Array.isArray(readings) ? undefined : this.#refused(door, readings);
    } catch {
      return this.refuse("internal-error", door);
    }
  }

  /** The whole floor: why a URL is always blocked, or undefined if it is not. */
  async floor(url: unknown, door: Door): Promise<Refusal | undefined> {
    try {
      const readings = this.#floorReadings(url);
      if (!Array.isArray(readings)) return this.#refused(door, readings);
      const judge = async (name: Reading) => floorOfAnswer(this.policy, await this.resolve(name), name.port);
      const hit = worstHit(await Promise.all(readings.filter(isResolvable).map(judge)));
      if (hit) return this.#refused(door, this.#floorRefusal(url, hit));
      const target = readTarget(urlText(url) ?? "");
      this.#report({
        door,
        outcome: "allowed",
        ...(typeof target === "object" && { host: target.host, port: target.port }),
      });
      return undefined;
    } catch {
      return this.refuse("internal-error", door);
    }
  }

  /** Reports a refusal that a door found by itself. */
  refuse(code: RefusalCode, door: Door, facts?: Facts): Refusal {
    return this.#refused(door, refuse(code, facts));
  }

  #readAndJudgeName(url: unknown, waiveOnly: boolean): Target | RefusalRecord {
    const text = urlText(url);
    if (text === undefined) return refuse("invalid-url");
    let target = readTarget(text);
    if (typeof target === "string") return judgeFault(this.policy, text, target);
    // Escaping can grow a character ninefold, and the URL that we hand on must pass this check again.
    if (text.length * 9 > MAX_URL_LENGTH) {
      const canonical = canonicalUrl(target);
      if (canonical.length > MAX_URL_LENGTH) return refuse("url-too-long");
      target = { ...target, canonical };
    }
    return judgeName(this.policy, target, waiveOnly) ?? target;
  }

  #floorReadings(url: unknown): Reading[] | RefusalRecord {
    const text = urlText(url);
    if (text === undefined) return refuse("invalid-url");
    const fault = floorFault(text);
    if (fault) return refuse(fault);
    const readings = readingsOf(text);
    const hits = readings.map((reading) => {
      const answer = fixedAnswer(reading);
      return floorOfHost(this.policy, reading) ?? (answer && floorOfAnswer(this.policy, answer, reading.port));
    });
    const hit = worstHit(hits);
    return hit ? this.#floorRefusal(text, hit) : readings;
  }

  #floorRefusal(url: unknown, hit: FloorHit): RefusalRecord {
    const target = readTarget(urlText(url) ?? "");
    return typeof target === "string"
      ? refuse(hit.code, { address: hit.address })
      : refuseByFloor(this.policy, target, hit);
  }

  #refused(door: Door, { refusal, host, port, address }: RefusalRecord, also?: AdmitOptions["onDecision"]): Refusal {
    this.#report({ door, outcome: "refused", code: refusal.code, host, port, address }, also);
    this.#onRefusal?.(refusal);
    return refusal;
  }

  #report(decision: Decision, also?: AdmitOptions["onDecision"]): void {
    callSafely(also, decision);
    callSafely(this.policy.onDecision, decision);
  }
}
