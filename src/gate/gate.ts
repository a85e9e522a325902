import type { Ip } from "../core/address/ip.js";
import type { Decision, Door } from "../core/policy/options.js";
import type { Policy } from "../core/policy/policy.js";
import { NO_PROXIES } from "../core/policy/upstream.js";
import { type Endpoint, readTarget, type Target } from "../core/url/target.js";
import { urlText } from "../core/url/text.js";
import { ownProperties } from "../core/validate.js";
import { type Answer, fixedAnswer, withFirst } from "../core/verdict/answer.js";
import { judgeNameOnAnyPort } from "../core/verdict/any-port.js";
import { decisionOf, type Passed, type Verdict, verdictOf } from "../core/verdict/decision.js";
import { floorOfAnswer, judgeShortMetadataName, prejudgeFloor, refuseWorst } from "../core/verdict/floor.js";
import { type Circumstances, judgeAnswer, type Route } from "../core/verdict/judge-answer.js";
import { type JudgedName, judgeEndpointName, judgeName, judgeUrlName } from "../core/verdict/judge-name.js";
import { type Facts, type Refusal, type RefusalCode, type RefusalRecord, refuse } from "../core/verdict/refusal.js";
import { judgeServerName } from "../core/verdict/server-name.js";
import { judgeSide, type Sided } from "../core/verdict/side.js";
import { callSafely } from "./call-safely.js";
import { createResolve, type LookupOptions, type Resolve, type ResolveSettings } from "./dns/resolve.js";
import { isOwnAddress } from "./own-addresses.js";

export interface AdmitOptions {
  /** Let through what only the `only` list would refuse, and report it. */
  readonly reportOnly?: boolean;
  /** Gets this decision, as the policy's `onDecision` does. */
  readonly onDecision?: (decision: Decision) => void;
  /** Whether the door itself listens there. No rule allows such a destination. */
  readonly isOwnListener?: Circumstances["isOwnListener"];
  /** An earlier result for the same name. Its answer is judged again, in place of a new lookup. */
  readonly resolved?: AdmittedName;
  /** The address that the client chose. If it is in the answer, it is dialled first. */
  readonly preferred?: Ip;
  readonly lookup?: LookupOptions;
}

export interface GateHooks {
  /** Gets each refusal with its message and hint, which a decision lacks. It must not throw. */
  readonly onRefusal?: (refusal: Refusal) => void;
}

type GateOptions = GateHooks & Omit<ResolveSettings, "resolver" | "timeoutMs">;

/** A name that is allowed on some port. It is no route: each connection is still judged for its own port. */
class AdmittedName implements Passed {
  readonly ok = true;
  readonly target: Target;
  readonly addresses: Passed["addresses"];
  readonly rule: Passed["rule"];
  readonly isWaived: boolean;
  /** Whether an upstream proxy picks the real address. There may then be no `addresses`. */
  readonly isUnseen: boolean;
  readonly #answer: Answer;

  constructor(route: Route) {
    ({ target: this.target, addresses: this.addresses, rule: this.rule, isWaived: this.isWaived } = route);
    this.isUnseen = route.byName;
    this.#answer = route.answer;
  }

  answerFor({ host }: Target): Answer | undefined {
    return host === this.target.host ? this.#answer : undefined;
  }
}

export type { AdmittedName };

/** The refusal in what a gate's method gave, or undefined if it passed. */
export const asRefusal = (result: Target | Route | Refusal | undefined): Refusal | undefined =>
  result && Object.hasOwn(result, "code") ? (result as Refusal) : undefined;

const NO_OPTIONS: AdmitOptions = ownProperties({});
const PLAIN: Circumstances = { isOwn: isOwnAddress, isOwnListener: undefined, mayResolveElsewhere: false };

/** An error inside a judgement is a refusal. */
const failClosed = (): RefusalRecord => refuse("internal-error");

function orFailClosed<T>(judge: () => T): T | RefusalRecord {
  try {
    return judge();
  } catch {
    return failClosed();
  }
}

/** A literal or a localhost name needs no DNS, so its judgement is whole at once. */
function withFixedAnswer(name: JudgedName | RefusalRecord): JudgedName | Route | RefusalRecord {
  const answer = name.ok && fixedAnswer(name.target);
  return answer ? judgeAnswer(name, answer, PLAIN) : name;
}

/**
 * One policy at work: it has core/ judge, resolves what passes, and reports. Every door asks a gate, so all give the
 * same verdict. It opens no socket, and none of its methods throws or rejects.
 *
 * An `admit` method reports its decision. A `judge` method does not, for a door that asks several questions about one
 * request and then hands one answer to `report`.
 */
export class Gate {
  readonly policy: Policy;
  readonly resolve: Resolve;
  readonly #options: GateOptions;

  constructor(policy: Policy, options: GateOptions = {}) {
    this.#options = ownProperties(options);
    const { fixedAnswers, onRefusal: _, ...settings } = this.#options;
    this.policy = policy;
    this.resolve = createResolve({
      ...settings,
      fixedAnswers,
      resolver: policy.resolver,
      timeoutMs: policy.dnsTimeoutMs,
    });
  }

  /** The same policy, for a door that can only connect directly. */
  withoutUpstreamProxy(): Gate {
    return new Gate({ ...this.policy, upstreamProxy: NO_PROXIES }, this.#options);
  }

  /** The whole strict check of a URL. A route is what `dial` takes. */
  async admit(url: unknown, door: Door, options = NO_OPTIONS): Promise<Route | Refusal> {
    const judgement = await this.#judge((waiveOnly) => judgeUrlName(this.policy, url, waiveOnly), options);
    return this.report(judgement, door, options.onDecision);
  }

  async admitEndpoint(endpoint: Endpoint, door: Door, options = NO_OPTIONS): Promise<Route | Refusal> {
    return this.report(await this.judgeEndpoint(endpoint, options), door, options.onDecision);
  }

  judgeEndpoint(endpoint: Endpoint, options = NO_OPTIONS): Promise<Route | RefusalRecord> {
    return this.#judge((waiveOnly) => judgeEndpointName(this.policy, endpoint, waiveOnly), options);
  }

  /** Whether there is any port on which a name is allowed. */
  async admitName(host: string, door: Door, options = NO_OPTIONS): Promise<AdmittedName | Refusal> {
    return this.report(await this.judgeName(host, options), door, options.onDecision);
  }

  async judgeName(host: string, options = NO_OPTIONS): Promise<AdmittedName | RefusalRecord> {
    try {
      const { reportOnly = false, lookup } = ownProperties(options);
      const names = judgeNameOnAnyPort(this.policy, host, reportOnly);
      if (!Array.isArray(names)) return names;
      const answer = await this.resolve(names[0].target, lookup);
      const routes = names.map((name) => judgeAnswer(name, answer, PLAIN));
      const route = routes.find((each) => each.ok);
      return route ? new AdmittedName(route) : (routes[0] as RefusalRecord);
    } catch {
      return failClosed();
    }
  }

  /** Judges the server name in a tunnel's TLS hello. The tunnel has its decision, so a plain pass is not reported. */
  admitServerName(route: Route, serverName: string, door: Door, options = NO_OPTIONS): Refusal | undefined {
    const { reportOnly = false, onDecision } = ownProperties(options);
    const name = orFailClosed(() => judgeServerName(this.policy, route, serverName, reportOnly));
    if (!name.ok) return this.report(name, door, onDecision);
    const isNewlyWaived = name.isWaived && !route.isWaived && route.target.ip === undefined;
    if (isNewlyWaived) this.report({ ...name, addresses: route.addresses }, door, onDecision);
    return undefined;
  }

  /** Judges under this policy a route that another gate made, with the answer and the TLS server name that it had. */
  rejudge({ target, answer }: Route, options = NO_OPTIONS, serverName?: string): Route | RefusalRecord {
    const { reportOnly = false, isOwnListener } = ownProperties(options);
    return orFailClosed(() => {
      const name = judgeName(this.policy, target, reportOnly);
      const route = name.ok ? judgeAnswer(name, answer, { ...PLAIN, isOwnListener }) : name;
      if (!route.ok || serverName === undefined) return route;
      const asked = judgeServerName(this.policy, route, serverName, reportOnly);
      return asked.ok ? route : asked;
    });
  }

  /** Which browser may open a URL. */
  async admitToSide(url: unknown, remoteOnly: boolean): Promise<Sided | Refusal> {
    const judge = async (): Promise<Sided | RefusalRecord> => {
      const name = judgeUrlName(this.policy, url, false);
      return name.ok ? judgeSide(name, await this.resolve(name.target), isOwnAddress, remoteOnly) : name;
    };
    return this.report(await judge().catch(failClosed), "browser");
  }

  async check(url: unknown, door: Door, options = NO_OPTIONS): Promise<Verdict> {
    const route = await this.admit(url, door, options);
    return route.ok ? verdictOf(route) : route;
  }

  /** The strict check as far as it goes without DNS: a refusal, or the target that is not refused yet. */
  precheck(url: unknown, door: Door): Target | Refusal {
    const judgement = this.prejudge(url);
    return judgement.ok ? judgement.target : this.report(judgement, door);
  }

  prejudge(url: unknown): JudgedName | Route | RefusalRecord {
    try {
      return withFixedAnswer(judgeUrlName(this.policy, url, false));
    } catch {
      return failClosed();
    }
  }

  prejudgeEndpoint(endpoint: Endpoint): JudgedName | Route | RefusalRecord {
    return orFailClosed(() => withFixedAnswer(judgeEndpointName(this.policy, endpoint, false)));
  }

  /** The floor as far as it goes without DNS. */
  prefloor(url: unknown, door: Door): Refusal | undefined {
    const judgement = orFailClosed(() => prejudgeFloor(this.policy, url));
    return judgement.ok ? undefined : this.report(judgement, door);
  }

  /** Holds `http://metadata/` and its like, for a door that sends no DNS query. */
  bareMetadataName(url: unknown, door: Door): Refusal | undefined {
    const record = orFailClosed(() => judgeShortMetadataName(this.policy, url));
    return record && this.report(record, door);
  }

  /** The whole floor: why a URL is always blocked, or undefined if it is not. */
  async floor(url: unknown, door: Door, { onDecision } = NO_OPTIONS): Promise<Refusal | undefined> {
    const record = await this.#judgeFloor(url).catch(failClosed);
    if (record) return this.report(record, door, onDecision);
    const target = readTarget(urlText(url) ?? "");
    const place = typeof target === "object" && { host: target.host, port: target.port };
    this.#tell({ door, outcome: "allowed", ...place }, onDecision);
    return undefined;
  }

  /** Reports a refusal that a door found by itself. */
  refuse(code: RefusalCode, door: Door, facts?: Facts): Refusal {
    return this.report(refuse(code, facts), door);
  }

  /** Tells the operator of a judgement, and gives what the door may use or pass on. */
  report(judgement: RefusalRecord, door: Door, also?: AdmitOptions["onDecision"]): Refusal;
  report<T extends Passed>(judgement: T | RefusalRecord, door: Door, also?: AdmitOptions["onDecision"]): T | Refusal;
  report(judgement: Passed | RefusalRecord, door: Door, also?: AdmitOptions["onDecision"]): Passed | Refusal {
    if (also || this.policy.onDecision) this.#tell(decisionOf(judgement, door), also);
    if (judgement.ok) return judgement;
    this.#options.onRefusal?.(judgement.refusal);
    return judgement.refusal;
  }

  async #judge(
    read: (waiveOnly: boolean) => JudgedName | RefusalRecord,
    options: AdmitOptions,
  ): Promise<Route | RefusalRecord> {
    try {
      const { reportOnly = false, isOwnListener, resolved, preferred, lookup } = ownProperties(options);
      const name = read(reportOnly);
      if (!name.ok) return name;
      const answer =
        fixedAnswer(name.target) ?? resolved?.answerFor(name.target) ?? (await this.resolve(name.target, lookup));
      return judgeAnswer(name, withFirst(answer, preferred), { ...PLAIN, isOwnListener });
    } catch {
      return failClosed();
    }
  }

  async #judgeFloor(url: unknown): Promise<RefusalRecord | undefined> {
    const judgement = prejudgeFloor(this.policy, url);
    if (!judgement.ok) return judgement;
    const hits = judgement.names.map(async (name) => floorOfAnswer(this.policy, await this.resolve(name), name.port));
    return refuseWorst(this.policy, url, await Promise.all(hits));
  }

  #tell(decision: Decision, also: AdmitOptions["onDecision"]): void {
    callSafely(also, decision);
    callSafely(this.policy.onDecision, decision);
  }
}
