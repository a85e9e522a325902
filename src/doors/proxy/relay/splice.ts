import type { Socket } from "node:net";
import { halfClosedMs, type ProxyLimits } from "../limits.js";
import { readOnAfterFailedWrite, writeCopy } from "./outbound.js";

const writeOwned = (socket: Socket, bytes: Buffer): boolean => socket.write(bytes);

/** Ends a connection so that its peer cannot take what it got for the whole. */
export function reset(socket: Socket): void {
  if (socket.destroyed) return;
  try {
    // A reset is not possible while the socket is shutting down.
    if (socket.writableEnded) socket.destroy();
    else socket.resetAndDestroy();
  } catch {
    // Nor is it under TLS.
    socket.destroy();
  }
}

function relay(from: Socket, to: Socket, write: typeof writeOwned): void {
  from.on("data", (bytes: Buffer) => {
    if (!to.writable || write(to, bytes) || to.writableLength === 0) return;
    from.pause();
    to.once("drain", () => from.resume());
  });
  const passOnEnd = (): void => {
    // With both directions done, closing says the same as a shutdown and saves one.
    if (to.readableEnded && to.writableLength === 0) to.destroy();
    else to.end();
  };
  if (from.readableEnded) passOnEnd();
  else from.on("end", passOnEnd).resume();
}

/** Joins two sockets, with back-pressure. Each direction ends by itself. */
export function splice(client: Socket, destination: Socket, limits: ProxyLimits): void {
  readOnAfterFailedWrite(destination);
  relay(client, destination, writeOwned);
  relay(destination, client, writeCopy);
  // Even after a reset, which if passed on would discard what a slow client has yet to receive.
  destination.on("close", () => client.destroyed || client.destroySoon());
  client.on("close", (hadError) => {
    if (destination.destroyed) return;
    if (hadError || !client.readableEnded || !destination.readableEnded) reset(destination);
    // The client's deadlines went with it, and the destination may never read the rest.
    else destination.setTimeout(halfClosedMs(limits), () => destination.destroy());
  });
}
