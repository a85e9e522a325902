// Connections to plain HTTP destinations, kept between requests.
import type { Socket } from "node:net";
import type { Route } from "../../../core/verdict/judge-answer.js";
import { codeOf } from "../../../gate/dial/connect-error.js";
import type { Gate } from "../../../gate/gate.js";
import { readOnAfterFailedWrite } from "../relay/outbound.js";

const MAX_IDLE = 256;
/** Below the five seconds after which Node and Apache close theirs. */
const IDLE_MS = 4000;

export interface LinkUser {
  onData(bytes: Buffer): void;
  /** `isOrderly` is false after a reset or another error. */
  onClosed(isOrderly: boolean): void;
}

/** A connection to a destination. Its events go to the one request that is using it. */
export class Link {
  readonly socket: Socket;
  readonly key: string;
  user: LinkUser | undefined;
  idleSince = 0;
  #writeError: string | undefined;

  constructor(socket: Socket, key: string) {
    this.socket = socket;
    this.key = key;
    socket.on("data", this.#onData).on("end", this.#onEnd).on("close", this.#onClose);
  }

  expectUpload(): void {
    readOnAfterFailedWrite(this.socket, (error) => {
      this.#writeError ??= codeOf(error);
    });
  }

  /** Gives up the socket, for a tunnel. */
  detach(): Socket {
    return this.socket.off("data", this.#onData).off("end", this.#onEnd).off("close", this.#onClose);
  }

  // Bytes that nobody asked for would be taken for the next request's response.
  readonly #onData = (bytes: Buffer): void => void (this.user ? this.user.onData(bytes) : this.socket.destroy());

  readonly #onEnd = (): void => {
    // A reset that a write has met looks like an end to the next read. EPIPE means that a real end came first.
    this.user?.onClosed(this.#writeError === undefined || this.#writeError === "EPIPE");
    this.socket.destroy();
  };

  readonly #onClose = (): void => this.user?.onClosed(false);
}

const gateNumbers = new WeakMap<Gate, number>();
let gatesSeen = 0;

/** Requests share a connection only if the same policy has just judged the same name to have the same addresses. */
export function poolKey(gate: Gate, { target, addresses }: Route): string {
  if (!gateNumbers.has(gate)) gateNumbers.set(gate, gatesSeen++);
  const judged = addresses.length === 1 ? addresses[0]?.text : addresses.map(({ text }) => text).sort();
  return `${gateNumbers.get(gate)} ${target.scheme} ${target.host} ${target.rooted} ${target.port} ${judged}`;
}

export class Pool {
  readonly #idle = new Map<string, Link[]>();
  #size = 0;

  take(key: string): Link | undefined {
    const links = this.#idle.get(key);
    for (let link = links?.pop(); link; link = links?.pop()) {
      this.#size--;
      if (!link.socket.destroyed) return link;
    }
    return undefined;
  }

  keep(link: Link): void {
    if (this.#size >= MAX_IDLE) {
      link.socket.destroy();
      return;
    }
    link.idleSince = performance.now();
    link.socket.resume();
    this.#size++;
    if (!this.#idle.get(link.key)?.push(link)) this.#idle.set(link.key, [link]);
  }

  /** Closes the connections that have been idle for that long. */
  sweep(idleMs = IDLE_MS): void {
    const limit = performance.now() - idleMs;
    for (const [key, links] of this.#idle) {
      for (const link of links) if (link.idleSince <= limit) link.socket.destroy();
      const open = links.filter(({ socket }) => !socket.destroyed);
      this.#size -= links.length - open.length;
      if (open.length > 0) this.#idle.set(key, open);
      else this.#idle.delete(key);
    }
  }
}
