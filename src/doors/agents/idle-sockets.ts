// An agent's own `timeout` would do this, but it makes a timer for each request and resets it at each read and write.
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";

/** As in Node's global agents. */
const LONGEST_IDLE_MS = 5000;
/** A request that is sent just as the server closes is lost, so we close this much sooner than it says it will. */
const MARGIN_MS = 1000;
const TCP_KEEP_ALIVE_MS = 1000;
const HINT = "keep-alive";

interface Watch {
  timer: NodeJS.Timeout | undefined;
  limit: number | undefined;
  isIdle: boolean;
}

const watches = new WeakMap<Socket, Watch>();

function idleLimitOf(socket: Socket & { _httpMessage?: { res?: IncomingMessage } }): number {
  // Not `headers`, which is built on first use.
  const raw = socket._httpMessage?.res?.rawHeaders ?? [];
  for (let index = 0; index < raw.length; index += 2) {
    const name = raw[index] as string;
    if (name.length !== HINT.length || name.toLowerCase() !== HINT) continue;
    const seconds = /\btimeout=(\d+)/i.exec(raw[index + 1] as string)?.[1];
    if (seconds !== undefined) return Math.min(Number(seconds) * 1000 - MARGIN_MS, LONGEST_IDLE_MS);
  }
  return LONGEST_IDLE_MS;
}

function startWatch(socket: Socket): Watch {
  const watch: Watch = { timer: undefined, limit: undefined, isIdle: false };
  socket.setKeepAlive(true, TCP_KEEP_ALIVE_MS).once("close", () => clearTimeout(watch.timer));
  watches.set(socket, watch);
  return watch;
}

/** Has the socket closed unless it is used again soon. False if it is not worth keeping at all. */
export function markIdle(socket: Socket): boolean {
  const limit = idleLimitOf(socket);
  if (limit <= 0) return false;
  const watch = watches.get(socket) ?? startWatch(socket);
  watch.isIdle = true;
  if (limit === watch.limit) watch.timer?.refresh();
  else {
    clearTimeout(watch.timer);
    watch.limit = limit;
    watch.timer = setTimeout(() => watch.isIdle && socket.destroy(), limit).unref();
  }
  // The next request must not inherit this one's timeout.
  if (socket.timeout) socket.setTimeout(0);
  socket.unref();
  return true;
}

export function markInUse(socket: Socket): void {
  const watch = watches.get(socket);
  if (watch) watch.isIdle = false;
}
