import type { Ip } from "../address/ip.js";
import { isIpv4LinkLocal, isKnownEndpoint, isMetadataName } from "../address/metadata.js";
import { embeddedIpv4, unwrap } from "../address/wrapped.js";
import type { Policy } from "../policy/policy.js";
import type { Reading } from "../url/readings.js";
import type { Answer } from "./answer.js";

export interface FloorHit {
  readonly code: "metadata" | "denied";
  readonly address?: string;
  /** Whether an `allowPrivate` rule for that one address would lift it. */
  readonly liftable?: boolean;
}

function isMetadataAddress(policy: Policy, ip: Ip, port: number | undefined): boolean {
  if (isKnownEndpoint(ip)) return true;
  // An unknown port would match a rule for any port, which suits deny rules only. No rule has port 0.
  return isIpv4LinkLocal(ip) && !policy.allowPrivate.linkLocal.hasAddress(unwrap(ip), port ?? 0);
}

function isDeniedAddress({ deny }: Policy, ip: Ip, port: number | undefined): boolean {
  const embedded = embeddedIpv4(ip);
  return deny.hasAddress(ip, port) || (embedded !== undefined && deny.hasAddress(embedded, port));
}

/** Whether any address of an answer is in the floor. */
export function floorOfAnswer(policy: Policy, { addresses }: Answer, port: number | undefined): FloorHit | undefined {
  const metadata = addresses.find(({ ip }) => isMetadataAddress(policy, ip, port));
  if (metadata) {
    const liftable = typeof unwrap(metadata.ip) === "number" && !addresses.some(({ ip }) => isKnownEndpoint(ip));
    return { code: "metadata", address: metadata.text, liftable };
  }
  const denied = addresses.find(({ ip }) => isDeniedAddress(policy, ip, port));
  return denied && { code: "denied", address: denied.text };
}

/** Whether a host is in the floor by its name or literal alone. */
export function floorOfHost(policy: Policy, { host, ip, port }: Reading): FloorHit | undefined {
  if (ip !== undefined) return floorOfAnswer(policy, { addresses: [{ ip, text: host }] }, port);
  if (isMetadataName(host)) return { code: "metadata" };
  return policy.deny.hasName(host, port) ? { code: "denied" } : undefined;
}

/** The graver of several hits. */
export function worstHit(hits: readonly (FloorHit | undefined)[]): FloorHit | undefined {
  return hits.find((hit) => hit?.code === "metadata") ?? hits.find((hit) => hit !== undefined);
}
