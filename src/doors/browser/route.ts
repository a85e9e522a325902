import { isInternalName } from "../../core/url/host.js";
import { canonicalUrl, type Target } from "../../core/url/target.js";
import { expectKeys } from "../../core/validate.js";
import { isTrusted, type Route } from "../../core/verdict/judge.js";
import type { Refusal } from "../../core/verdict/refusal.js";
import type { Gate } from "../../gate/gate.js";
import { type Guard, gateOf } from "../../guard.js";

/** `remote` is a browser on someone else's network, and `local` a guarded one on this machine. */
export type Side = "remote" | "local";

interface Routed {
  ok: true;
  side: Side;
  /** The canonical ASCII spelling. Hand this on, not the input. */
  url: string;
  host: string;
  port: number;
}

export type Routing = Routed | Refusal;

function routed(side: Side, target: Target): Routed {
  return { ok: true, side, url: canonicalUrl(target), host: target.host, port: target.port };
}

/** With `proxyResolves` a name passes with no address. It may be one that only the upstream proxy's network knows. */
const sideOf = ({ isPrivate, addresses }: Route): Side => (isPrivate || addresses.length === 0 ? "local" : "remote");

export async function chooseSide(gate: Gate, url: unknown): Promise<Routing> {
  const target = gate.precheck(url, "browser");
  if ("code" in target) return target;
  if (target.ip === undefined && isInternalName(target.host) && isTrusted(gate.policy, target)) {
    // No answer could make it remote, so a name that does not resolve just now is still local.
    return (await gate.floor(canonicalUrl(target), "browser")) ?? routed("local", target);
  }
  const route = await gate.admit(url, "browser", { mayResolveElsewhere: true });
  return route.ok ? routed(sideOf(route), route.target) : route;
}

/** For a page of the remote browser, where what belongs to the local side is refused too. */
export async function routeRemotely(gate: Gate, url: unknown): Promise<Routing> {
  const route = await gate.admit(url, "browser", { mayResolveElsewhere: true });
  if (!route.ok) return route;
  if (sideOf(route) === "remote") return routed("remote", route.target);
  const hint = "Only the local browser may go there. Use the hybrid browser's open().";
  return gate.refuse(route.isPrivate ? "private-address" : "dns-failed", "browser", { at: route.target, hint });
}

/** Which browser should open a URL, if any. It opens no connection, and rejects only for bad options. */
export async function routeUrl(url: string | URL, options: { guard?: Guard } = {}): Promise<Routing> {
  expectKeys(options, ["guard"]);
  return chooseSide(gateOf(options.guard), url);
}
