import { type ClientRequest, type ClientRequestArgs, Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import type { Socket } from "node:net";
import { RefusedError } from "../../core/errors.js";
import { bracketed } from "../../core/url/host.js";
import type { Scheme } from "../../core/url/target.js";
import { dial } from "../../gate/dial/dial.js";
import type { Gate } from "../../gate/gate.js";
import { connectionOptions } from "./connection-options.js";
import { markIdle, markInUse } from "./idle-sockets.js";
import { type Done, PendingConnection } from "./pending-connection.js";

/** What Node's agents have beyond their declared types. */
interface AgentInternals {
  addRequest(request: ClientRequest, options: ClientRequestArgs | string, ...legacy: unknown[]): void;
  keepSocketAlive(socket: Socket): boolean;
  reuseSocket(socket: Socket, request: ClientRequest): void;
  createSocket(request: ClientRequest, options: ClientRequestArgs, done: Done): void;
  createConnection(options: ClientRequestArgs, done?: Done): Socket | undefined;
  destroy(): void;
}

/** Node does not tell `createConnection` which request is waiting, so that travels with the options. */
const REQUEST = Symbol("request");
type Options = ClientRequestArgs & { [REQUEST]?: ClientRequest };

/** Takes nothing from the caller that could pick another address, such as `lookup`. */
function originOf(gate: Gate, scheme: Scheme, options: ClientRequestArgs): string {
  if (options.socketPath) throw new RefusedError(gate.refuse("unix-socket", "agent"));
  const host = String(options.host ?? "localhost");
  const port = String(options.port ?? "");
  if (/[/?#]/.test(host + port)) throw new RefusedError(gate.refuse("invalid-host", "agent"));
  return `${scheme}://${host.startsWith("[") ? host : bracketed(host)}:${port}/`;
}

function guardConnections<T extends HttpAgent>(agent: T, gate: Gate, scheme: Scheme): T {
  const node: AgentInternals = Object.getPrototypeOf(agent);
  const waiting = new Set<PendingConnection>();

  async function connect(options: ClientRequestArgs, pending: PendingConnection): Promise<void> {
    let socket: Socket | undefined;
    try {
      const route = await gate.admit(originOf(gate, scheme, options), "agent");
      if (!route.ok) throw new RefusedError(route);
      if (pending.isSettled) return;
      socket = await dial(gate, route, { localAddress: options.localAddress });
      // Node's own method, given our socket, keeps the caller's TLS options and the session cache.
      if (scheme === "https") socket = node.createConnection.call(agent, { ...options, socket } as Options) as Socket;
    } catch (error) {
      socket?.destroy();
      pending.fail(error as Error);
      return;
    } finally {
      waiting.delete(pending);
    }
    pending.deliver(socket);
  }

  const overrides: AgentInternals = {
    addRequest(request, options, ...legacy) {
      // Old wrappers still pass the host and the port as arguments.
      const needed = typeof options === "string" ? options : connectionOptions(scheme, options);
      node.addRequest.call(agent, request, needed, ...legacy);
    },
    keepSocketAlive: markIdle,
    reuseSocket(socket, request) {
      markInUse(socket);
      node.reuseSocket.call(agent, socket, request);
    },
    createSocket(request, options, done) {
      node.createSocket.call(agent, request, { ...options, [REQUEST]: request } as Options, done);
    },
    createConnection(options: Options, done) {
      const pending = new PendingConnection(options[REQUEST], done as Done);
      options[REQUEST] = undefined;
      waiting.add(pending);
      void connect(options, pending);
      return undefined;
    },
    destroy() {
      for (const pending of waiting) pending.fail();
      node.destroy.call(agent);
    },
  };
  return Object.assign(agent, overrides);
}

export function createHttpAgent(gate: Gate): HttpAgent {
  return guardConnections(new HttpAgent({ keepAlive: true }), gate, "http");
}

export function createHttpsAgent(gate: Gate): HttpsAgent {
  return guardConnections(new HttpsAgent({ keepAlive: true }), gate, "https");
}
