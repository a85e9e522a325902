// The strict check, in the order of its codes: the spelling, then the name, then the addresses.
import type { Ip } from "../address/ip.js";
import { isPublic, isRelativeToThisMachine } from "../address/special.js";
import { unwrap } from "../address/wrapped.js";
import type { Policy } from "../policy/policy.js";
import type { UpstreamProxy } from "../policy/upstream.js";
import type { AmbiguityCode } from "../url/faults.js";
import { isInternalName, isLocalhost } from "../url/host.js";
import { readingsOf } from "../url/readings.js";
import type { Target } from "../url/target.js";
import type { Address, Answer } from "./answer.js";
import { type FloorHit, floorOfAnswer, floorOfHost } from "./floor.js";
import { allowHint, linkLocalHint, portHint, privateHint, proxyResolvesHint, timeoutHint } from "./hints.js";
import { type RefusalRecord, refuse } from "./refusal.js";

declare const judged: unique symbol;

/** Leave to connect. Only `judgeAnswer` makes one and `dial` takes nothing else, so a skipped check does not compile. */
export interface Route {
  readonly [judged]: true;
  readonly ok: true;
  readonly target: Target;
  /** Empty only if `byName` is set. */
  readonly addresses: readonly Address[];
  readonly proxy: UpstreamProxy | undefined;
  /** Whether the proxy is handed the name, and not one of the addresses. */
  readonly byName: boolean;
  /** False where a proxy or a fake-IP VPN picks the real address. */
  readonly resolvedLocally: boolean;
  /** Whether it took `allowPrivate` to get here. */
  readonly isPrivate: boolean;
}

const OUTRANKED_BY_METADATA: readonly AmbiguityCode[] = ["non-canonical-ip", "ambiguous-idn", "invalid-host"];

/** The refusal of a URL that has no single reading. */
export function judgeFault(policy: Policy, url: string, fault: AmbiguityCode): RefusalRecord {
  const hidesMetadata =
    OUTRANKED_BY_METADATA.includes(fault) &&
    readingsOf(url).some((reading) => floorOfHost(policy, reading)?.code === "metadata");
  return refuse(hidesMetadata ? "metadata" : fault);
}

export function refuseByFloor(policy: Policy, target: Target, { code, address, liftable }: FloorHit): RefusalRecord {
  return refuse(code, { at: target, address, hint: liftable ? linkLocalHint(policy, target) : undefined });
}

export function isListed({ only }: Policy, { host, ip, port }: Target): boolean {
  return only === undefined || (ip === undefined ? only.hasName(host, port) : only.hasAddress(unwrap(ip), port));
}

/** Whether `allowPrivate` covers a target whatever its addresses are. */
export function isTrusted({ allowPrivate }: Policy, { host, ip, port }: Target): boolean {
  return allowPrivate.all || (ip === undefined && allowPrivate.rules.hasName(host, port));
}

/** What can be decided before any DNS query is sent. */
export function judgeName(policy: Policy, target: Target, waiveOnly: boolean): RefusalRecord | undefined {
  const hit = floorOfHost(policy, target);
  if (hit) return refuseByFloor(policy, target, hit);
  if (!waiveOnly && !isListed(policy, target)) {
    return refuse("not-listed", { at: target, hint: allowHint(policy, "only", target) });
  }
  if (policy.ports && !policy.ports.has(target.port)) {
    return refuse("port-not-allowed", { at: target, hint: portHint(policy, target) });
  }
  return undefined;
}

function chooseProxy(policy: Policy, target: Target, addresses: readonly Address[]): UpstreamProxy | undefined {
  const proxy = policy.upstreamProxy[target.scheme];
  if (!proxy || policy.skipsProxy(target)) return undefined;
  return addresses.some(({ ip }) => isRelativeToThisMachine(ip)) ? undefined : proxy;
}

/** Judges every address of a target that has passed `judgeName`. `isOwn` knows this machine's interfaces. */
export function judgeAnswer(
  policy: Policy,
  target: Target,
  answer: Answer,
  isOwn: (ip: Ip) => boolean,
  mayResolveElsewhere = false,
): Route | RefusalRecord {
  const { host, port } = target;
  const isName = target.ip === undefined;
  const proxy = chooseProxy(policy, target, answer.addresses);
  const byName = isName && proxy !== undefined && policy.proxyResolves;
  if (answer.failure && !byName) {
    const slowHint = answer.failure === "dns-timeout" ? timeoutHint(policy) : undefined;
    return refuse(answer.failure, { at: target, hint: proxy ? proxyResolvesHint(policy) : slowHint });
  }

  const hit = floorOfAnswer(policy, answer, port);
  if (hit) return refuseByFloor(policy, target, hit);

  const isFake = (ip: Ip): boolean => isName && policy.fakeIpRanges.hasAddress(unwrap(ip), port) && !isOwn(ip);
  const resolvedLocally = !byName && !answer.addresses.some(({ ip }) => isFake(ip));
  const nonPublic = answer.addresses.filter(({ ip }) => !isFake(ip) && (!isPublic(ip) || isOwn(ip)));
  const isUnseen = !resolvedLocally || (mayResolveElsewhere && isName && nonPublic.length === 0);
  const isUnseenInternal = isUnseen && isInternalName(host);

  const { rules } = policy.allowPrivate;
  const trusted = isTrusted(policy, target);
  const refused = trusted ? [] : nonPublic.filter(({ ip }) => !rules.hasAddress(unwrap(ip), port));
  const addresses = answer.addresses.filter((address) => !refused.includes(address));
  // The two addresses of localhost are ours and not an attacker's, so a rule for one opens that one.
  const hasRefusedAddress = isLocalhost(host) ? addresses.length === 0 : refused.length > 0;
  if (hasRefusedAddress || (isUnseenInternal && !trusted)) {
    const ips = refused.map(({ ip }) => ip);
    return refuse("private-address", { at: target, address: refused[0]?.text, hint: privateHint(policy, target, ips) });
  }

  const isPrivate = nonPublic.length > 0 || isUnseenInternal;
  return { ok: true, target, addresses, proxy, byName, resolvedLocally, isPrivate } as Omit<
    Route,
    typeof judged
  > as Route;
}
