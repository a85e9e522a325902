// The kernel holds megabytes for a slow reader, and wakes Node only when a third of them have gone. So to Node a steady
// reader can look stalled for many seconds, and only the kernel's table of sockets shows that bytes still move.
import { readFile } from "node:fs/promises";
import type { Socket } from "node:net";

const TABLES = ["/proc/net/tcp", "/proc/net/tcp6"];
/** The two ports and the send queue of a socket whose queue is not empty. */
const ROW = /:([0-9A-F]{4}) [0-9A-F]+:([0-9A-F]{4}) .. (?!0{8})([0-9A-F]{8}):/g;

/** The bytes that a socket's peer has yet to take. */
export type SendQueues = (socket: Socket | undefined) => number;

/** Off Linux every queue reads as empty. Sockets with the same two ports add up, which can only delay a timeout. */
export async function readSendQueues(): Promise<SendQueues> {
  const queues = new Map<string, number>();
  for (const table of TABLES) {
    for (const row of (await readFile(table, "latin1").catch(() => "")).matchAll(ROW)) {
      const [localPort, remotePort, bytes = 0] = row.slice(1).map((hex) => Number.parseInt(hex, 16));
      const key = `${localPort} ${remotePort}`;
      queues.set(key, (queues.get(key) ?? 0) + bytes);
    }
  }
  return (socket) => (queues.size > 0 && queues.get(`${socket?.localPort} ${socket?.remotePort}`)) || 0;
}
