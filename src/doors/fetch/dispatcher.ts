import type { Socket } from "node:net";
import type { Dispatcher } from "undici";
import { RefusedError } from "../../core/errors.js";
import { dial } from "../../gate/dial/dial.js";
import type { Gate } from "../../gate/gate.js";
import { amendParseErrors } from "./parse-errors.js";
import { loadUndici } from "./undici.js";

let hasWarned = false;

/** Nothing tells us when a fetch ignores the dispatcher, so the warning comes when the dispatcher is made. */
function warnIfFetchIgnoresDispatchers(): void {
  const runtime = process.versions.bun ? "Bun" : process.versions.deno && "Deno";
  if (!runtime || hasWarned) return;
  hasWarned = true;
  const warning = `${runtime}'s own fetch ignores guard.dispatcher, and connects unguarded. Use guard.fetch.`;
  process.emitWarning(warning, { code: "SAMEHOST_DISPATCHER_IGNORED" });
}

/** An undici dispatcher whose every connection is judged. A `lookup` hook would miss address literals. */
export function createDispatcher(gate: Gate, door: "fetch" | "dispatcher"): Dispatcher {
  if (door === "dispatcher") warnIfFetchIgnoresDispatchers();

  async function connect(origin: string): Promise<Socket> {
    const route = await gate.admit(origin, door);
    if (!route.ok) throw new RefusedError(route);
    const socket = await dial(gate, route, { tls: route.target.scheme === "https" });
    // undici copies this into its errors, and the requester is not told what a name resolved to.
    Object.defineProperty(socket, "remoteAddress", { value: undefined });
    amendParseErrors(socket, () => new RefusedError(gate.refuse("control-character", door)));
    return socket.setKeepAlive(true, 60_000);
  }

  return new (loadUndici().Agent)({
    connect({ protocol, host }, callback) {
      connect(`${protocol}//${host}`).then(
        (socket) => callback(null, socket),
        (error: Error) => callback(error, null),
      );
    },
  });
}
