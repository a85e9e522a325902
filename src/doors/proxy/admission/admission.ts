// From a request's head to a route or a reply: who asks, and what their gate says.
import { randomBytes } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Door } from "../../../core/policy/options.js";
import { readTarget } from "../../../core/url/target.js";
import type { Route } from "../../../core/verdict/judge-answer.js";
import type { Refusal, RefusalCode } from "../../../core/verdict/refusal.js";
import { callSafely } from "../../../gate/call-safely.js";
import type { Gate } from "../../../gate/gate.js";
import { decisionEvent, type ProxyEvent, type Source } from "../events.js";
import { type FailureCode, failure, type Reply, refusalReply } from "../inbound/replies.js";
import { type Access, identify } from "./access.js";
import { OwnListeners } from "./own-listeners.js";

export interface AdmissionOptions {
  /** What decisions call this proxy. */
  readonly door?: Door;
  readonly reportOnly?: boolean;
  readonly onEvent?: (event: ProxyEvent) => void;
  /** Told of the refusal of a well-formed target, before the client is. */
  readonly onRefusal?: (refused: { host: string; port: number; refusal: Refusal }) => void;
}

/** A request that may go on. */
export interface Admitted {
  readonly gate: Gate;
  readonly route: Route;
  readonly from: Source;
  /** The `Via` header for the next hop. */
  readonly via: string;
}

/** A CONNECT names a host and a port, and nothing else (RFC 9112 section 3.2.3). */
function connectFault(authority: string): RefusalCode | undefined {
  if (/^[^/?#]*:[0-9]+$/.test(authority)) return undefined;
  const target = readTarget(`https://${authority}`);
  if (typeof target === "string") return target;
  return target.resource === "" ? "invalid-port" : "invalid-host";
}

/** Node refuses most unclear framing itself, but not these. */
function requestFault({ method, url = "", headers, httpVersion }: IncomingMessage): FailureCode | undefined {
  if (httpVersion !== "1.1" && httpVersion !== "1.0") return "bad-request";
  if (method !== "CONNECT" && (url.startsWith("/") || url === "*")) return "not-a-proxy-request";
  const coding = headers["transfer-encoding"];
  if (coding === undefined) return undefined;
  if (httpVersion === "1.0" || headers["content-length"] !== undefined) return "bad-request";
  return coding.toLowerCase() === "chunked" ? undefined : "unsupported-transfer-coding";
}

export class Admission {
  /** Replaced by a reload. */
  access: Access;
  readonly listeners = new OwnListeners();
  readonly #options: AdmissionOptions;
  readonly #door: Door;
  /** This process in `Via` headers. Meeting it again means a loop, however many hops long. */
  readonly #hop = `1.1 samehost-${randomBytes(6).toString("hex")}`;

  constructor(access: Access, options: AdmissionOptions) {
    this.access = access;
    this.#options = options;
    this.#door = options.door ?? "proxy";
  }

  async admit(request: IncomingMessage): Promise<Admitted | Reply> {
    const { method, url = "", headers } = request;
    const { onEvent, onRefusal, reportOnly } = this.#options;
    const client = identify(this.access, headers["proxy-authorization"]);
    const from = { client: client?.name, source: onEvent && request.socket.remoteAddress, method };
    if (headers.via?.includes(this.#hop)) return this.fail(failure("proxy-loop"), from);
    const fault = requestFault(request);
    if (fault || !client) return this.fail(failure(fault ?? "credentials-required"), from);

    const { gate } = client;
    const badAuthority = method === "CONNECT" && connectFault(url);
    if (badAuthority) return this.refuse(badAuthority, from, gate);
    const target = method === "CONNECT" ? `https://${url}` : url;
    const route = await gate.admit(target, this.#door, {
      reportOnly,
      isOwnListener: this.listeners.has,
      onDecision: onEvent && ((decision) => onEvent(decisionEvent(from, decision))),
    });
    if (route.ok) return { gate, route, from, via: headers.via ? `${headers.via}, ${this.#hop}` : this.#hop };

    const place = onRefusal && readTarget(target);
    if (typeof place === "object") callSafely(onRefusal, { host: place.host, port: place.port, refusal: route });
    return refusalReply(route);
  }

  /** Reports the refusal of a target that cannot be handed to the gate. */
  refuse(code: RefusalCode, from: Source, gate = this.access.gate): Reply {
    const door = this.#door;
    callSafely(this.#options.onEvent, decisionEvent(from, { door, outcome: "refused", code }));
    return refusalReply(gate.refuse(code, door));
  }

  /** Reports a failure, and hands its reply back. */
  fail(reply: Reply, from: Source, route?: Route): Reply {
    const { code, status } = reply;
    const place = route && { host: route.target.host, port: route.target.port };
    callSafely(this.#options.onEvent, { event: "failure", ...from, code, status, ...place });
    return reply;
  }
}
