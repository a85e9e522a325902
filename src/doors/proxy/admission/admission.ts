// From a request's head to a route or a reply: who asks, whether they are within their limits, and what their gate says.
import { randomBytes } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { Door } from "../../../core/policy/options.js";
import { type Endpoint, readEndpoint, readTarget, type Target } from "../../../core/url/target.js";
import type { Route } from "../../../core/verdict/judge-answer.js";
import type { Refusal, RefusalCode } from "../../../core/verdict/refusal.js";
import { callSafely } from "../../../gate/call-safely.js";
import type { AdmitOptions } from "../../../gate/gate.js";
import { decisionEvent, type ProxyEvent, type Source } from "../events.js";
import { failure, type Reply, refusalReply } from "../inbound/replies.js";
import { type Access, type Client, type Credentials, identify } from "./access.js";
import { Guesses } from "./guesses.js";
import { OwnListeners } from "./own-listeners.js";
import type { Peer } from "./peer.js";
import { endpointOf, requestFault } from "./request-faults.js";
import { Usage } from "./usage.js";

export interface AdmissionOptions {
  /** What decisions call this proxy. */
  readonly door?: Door;
  readonly onEvent?: (event: ProxyEvent) => void;
  /** Told of the refusal of a well-formed target, before the client is. */
  readonly onRefusal?: (refused: { host: string; port: number; refusal: Refusal }) => void;
  /**
   * For `run`: a connection to a server that the confined command itself has started, if the target is one. Nothing
   * leaves the sandbox that way, so there is nothing to judge.
   */
  readonly connectInside?: (target: Target) => Promise<Socket | undefined> | undefined;
}

/** A request that may go on. */
export interface Admitted {
  readonly ok: true;
  readonly target: Target;
  readonly from: Source;
  readonly credentials: Credentials;
  readonly usage: Usage;
  /** The `Via` header for the next hop. */
  readonly via: string;
  /** A reload replaces these two with their like under the new policy. */
  client: Client;
  way: { readonly route: Route; readonly inside: undefined } | { readonly route: undefined; readonly inside: Socket };
  /** The name in a tunnel's TLS hello, once it has passed. */
  serverName: string | undefined;
}

function targetOf(asked: string | Endpoint): Target | undefined {
  const target = typeof asked === "string" ? readTarget(asked) : readEndpoint(asked);
  return typeof target === "string" ? undefined : target;
}

export class Admission {
  /** Replaced by a reload. */
  access: Access;
  readonly listeners = new OwnListeners();
  /** By client name, which is "" for requests without one. */
  readonly usages = new Map<string, Usage>();
  /** This process in `Via` headers. Meeting it again means a loop, however many hops long. */
  readonly pseudonym = `samehost-${randomBytes(6).toString("hex")}`;
  readonly #options: AdmissionOptions;
  readonly #door: Door;
  readonly #guesses = new Guesses();

  constructor(access: Access, { door, onEvent, onRefusal, connectInside }: AdmissionOptions) {
    this.access = access;
    // Not the caller's object, which may hold the first policy and would keep it in memory after a reload.
    this.#options = { onEvent, onRefusal, connectInside };
    this.#door = door ?? "proxy";
  }

  async admit(request: IncomingMessage, peer: Peer): Promise<Admitted | Reply> {
    const { method, url = "", headers, httpVersion } = request;
    const { access } = this;
    const credentials = { header: headers["proxy-authorization"], certificate: peer.certificate };
    const client = this.#identify(credentials, peer);
    const from = { client: typeof client === "object" ? client.name : undefined, source: peer.address, method };
    const fault = headers.via?.includes(this.pseudonym) ? "proxy-loop" : requestFault(request);
    if (fault) return this.fail(failure(fault), from);
    if (typeof client !== "object")
      return this.fail(failure(client ? "too-many-guesses" : "credentials-required"), from);
    const usage = this.#usageWithinLimits(client, peer);
    if (!usage) return this.fail(failure("client-limit"), from);

    const asked = method === "CONNECT" ? endpointOf(url) : url;
    const hop = `${httpVersion} ${this.pseudonym}`;
    const via = headers.via ? `${headers.via}, ${hop}` : hop;
    const admittedBy = (target: Target, way: Admitted["way"]): Admitted => {
      return { ok: true, target, from, credentials, usage, via, client, way, serverName: undefined };
    };
    const local = this.#options.connectInside && targetOf(asked);
    // The proxy would have to speak TLS itself for an https URL, and only dial does that.
    const inside = local && (asked !== url || local.scheme === "http") && (await this.#options.connectInside?.(local));
    if (inside) return admittedBy(local, { route: undefined, inside });

    const { gate } = client;
    const options = this.#admitOptions(client, from);
    const route = await (typeof asked === "string"
      ? gate.admit(asked, this.#door, options)
      : gate.admitEndpoint(asked, this.#door, options));
    if (!route.ok) return this.#refused(route, asked);
    const admitted = admittedBy(route.target, { route, inside: undefined });
    // A reload during the lookup could not have seen this request.
    const objection = access === this.access ? undefined : this.review(admitted);
    return objection ? this.fail(objection, from, route.target) : admitted;
  }

  /** Judges the name in a tunnel's TLS hello. */
  admitServerName(admitted: Admitted, name: string): Refusal | undefined {
    const { client, from, way, target } = admitted;
    const options = this.#admitOptions(client, from);
    const refusal = way.route && client.gate.admitServerName(way.route, name, this.#door, options);
    if (refusal) this.#refused(refusal, { host: name, port: target.port });
    else admitted.serverName = name;
    return refusal;
  }

  /** Judges a request that is under way by the access now in force. Gives the reason to end it, if there is one. */
  review(admitted: Admitted): Reply | undefined {
    const { credentials, from, way, serverName } = admitted;
    if (!way.route) return undefined;
    const client = identify(this.access, credentials);
    if (!client) return failure("credentials-required");
    const route = client.gate.rejudge(way.route, this.#admitOptions(client, from), serverName);
    if (!route.ok) return refusalReply(route.refusal);
    admitted.client = client;
    admitted.way = { route, inside: undefined };
    return undefined;
  }

  /** Reports the refusal of a target that cannot be handed to the gate. */
  refuse(code: RefusalCode, from: Source): Reply {
    const door = this.#door;
    callSafely(this.#options.onEvent, decisionEvent(from, { door, outcome: "refused", code }));
    return refusalReply(this.access.gate.refuse(code, door));
  }

  /** Reports a failure, and hands its reply back. */
  fail(reply: Reply, from: Source, target?: Target): Reply {
    const { code, status } = reply;
    const place = target && { host: target.host, port: target.port };
    callSafely(this.#options.onEvent, { event: "failure", ...from, code, status, ...place });
    return reply;
  }

  #identify(credentials: Credentials, peer: Peer): Client | "too-many" | undefined {
    if (credentials.header === peer.provenHeader) return identify(this.access, credentials);
    const client = this.#guesses.identify(this.access, credentials, peer.address);
    if (typeof client === "object") peer.provenHeader = credentials.header;
    return client;
  }

  #usageWithinLimits(client: Client, peer: Peer): Usage | undefined {
    const name = client.name ?? "";
    let usage = this.usages.get(name);
    if (!usage) {
      usage = new Usage();
      this.usages.set(name, usage);
    }
    if (peer.usage !== usage && !usage.hasRoomForConnection(client)) return undefined;
    if (!usage.takeRequest(client)) return undefined;
    peer.usage = usage;
    return usage;
  }

  #admitOptions(client: Client, from: Source): AdmitOptions {
    const { onEvent } = this.#options;
    return {
      reportOnly: client.reportOnly ?? this.access.reportOnly,
      isOwnListener: this.listeners.has,
      onDecision: onEvent && ((decision) => onEvent(decisionEvent(from, decision))),
      lookup: { asker: client.name ?? from.source, mayReuse: true },
    };
  }

  #refused(refusal: Refusal, asked: string | Endpoint): Reply {
    const { onRefusal } = this.#options;
    const target = onRefusal && targetOf(asked);
    if (target) callSafely(onRefusal, { host: target.host, port: target.port, refusal });
    return refusalReply(refusal);
  }
}
