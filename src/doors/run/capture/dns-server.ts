// Serves DNS over UDP and TCP.
import type { Socket } from "node:net";
import type { Listeners } from "../sandbox/keeper.js";
import { type AnswerQuestion, MAX_TCP_BYTES, MAX_UDP_BYTES, replyTo } from "./dns-messages.js";

const LENGTH_BYTES = 2;
const IDLE_MS = 30_000;
/** No honest query comes near this, and a longer one would only be held in memory. */
const MAX_QUERY_BYTES = 4096;

export function serveDatagrams(socket: Listeners["dns"][number], answer: AnswerQuestion): void {
  socket.on("error", () => {});
  socket.on("message", async (query, { port, address }) => {
    const reply = await replyTo(query.subarray(0, MAX_QUERY_BYTES), answer, MAX_UDP_BYTES);
    try {
      if (reply) socket.send(reply, port, address, () => {});
    } catch {
      // The socket has closed, or the query came from port 0.
    }
  });
}

/** Answers one query at a time, and reads no more while a reply is unread. */
export async function serveStream(socket: Socket, answer: AnswerQuestion): Promise<void> {
  socket.setTimeout(IDLE_MS, () => socket.destroy());
  let unread = Buffer.alloc(0);
  for await (const bytes of socket) {
    unread = Buffer.concat([unread, bytes]);
    while (unread.length >= LENGTH_BYTES) {
      const end = LENGTH_BYTES + unread.readUInt16BE(0);
      if (end > MAX_QUERY_BYTES) return;
      if (unread.length < end) break;
      const reply = await replyTo(unread.subarray(LENGTH_BYTES, end), answer, MAX_TCP_BYTES);
      if (!reply || socket.destroyed) return;
      unread = unread.subarray(end);
      const length = Buffer.from([reply.length >> 8, reply.length & 0xff]);
      // Waiting for a new turn of the event loop keeps a flood on one connection from holding up the others.
      await new Promise((next) => socket.write(Buffer.concat([length, reply]), () => setImmediate(next)));
    }
  }
}
