// The clients' connections and their deadlines. One sweep serves them all, which is cheaper than a timer for each.
import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { halfClosedMs, type ProxyLimits } from "../limits.js";
import { reset } from "../relay/splice.js";
import { closingReply, type FailureCode, failure, type Reply } from "./replies.js";

/** How long a last reply may take to be read. Closing at once could reset the connection and lose it. */
const LINGER_MS = 2000;
/** The deadline for a request head while the proxy is full or draining. */
const HURRIED_MS = 2000;
/** Connections past the limit that are being told so. Any more are closed unanswered. */
const MAX_TURNED_AWAY = 256;

export class Connection {
  readonly socket: Socket;
  /** Requests that are not yet answered in full. A tunnel counts as one, for good. */
  requests = 0;
  /** The response whose turn it is. */
  response: ServerResponse | undefined;
  /** Set by the request that is being served, to be told of the idle limit. */
  onIdle: (() => void) | undefined;
  /** Set when no request may follow the one that is being served. */
  isOnLastRequest = false;
  #isClosing = false;
  #since = performance.now();
  #bytesSeen = 0;

  constructor(socket: Socket) {
    this.socket = socket;
  }

  /** False once the connection has had its last reply. */
  get isOpen(): boolean {
    return this.socket.writable;
  }

  beginRequest(): void {
    if (this.requests++ === 0) this.#since = performance.now();
  }

  endRequest(): void {
    this.requests--;
    this.response = undefined;
    this.#since = performance.now();
    this.#bytesSeen = this.socket.bytesRead;
    if (this.isOnLastRequest) this.close();
  }

  /** Closes once the client has read what was written, and the reply if there is one. */
  close(reply?: Reply): void {
    if (this.#isClosing) return;
    this.#isClosing = true;
    this.#since = performance.now();
    if (this.isOpen) this.socket.end(reply ? closingReply(reply) : "");
    this.socket.resume();
  }

  /** Ends the connection if it is past a deadline. Gives the failure that the client was told of, if any. */
  enforce(now: number, headersTimeoutMs: number, limits: ProxyLimits): FailureCode | undefined {
    const { socket } = this;
    const waited = now - this.#since;
    if (this.#isClosing) {
      if (waited >= LINGER_MS) socket.destroy();
    } else if (this.requests > 0) {
      this.#enforceIdleLimit(now, limits);
    } else if (waited >= headersTimeoutMs) {
      if (socket.bytesRead > this.#bytesSeen) return "headers-timeout";
      socket.destroy();
    }
    return undefined;
  }

  #enforceIdleLimit(now: number, limits: ProxyLimits): void {
    const { socket } = this;
    const bytes = socket.bytesRead + socket.bytesWritten;
    const isHalfClosed = (socket.readableEnded || socket.writableEnded) && socket.writableLength === 0;
    if (bytes !== this.#bytesSeen) {
      this.#bytesSeen = bytes;
      this.#since = now;
    } else if (now - this.#since >= (isHalfClosed ? halfClosedMs(limits) : limits.idleTimeoutMs)) {
      if (this.onIdle) this.onIdle();
      else reset(socket);
    }
  }
}

export class Connections {
  readonly #served = new Map<Socket, Connection>();
  readonly #turnedAway = new Map<Socket, Connection>();
  readonly #limits: ProxyLimits;
  readonly #onFailure: (connection: Connection, reply: Reply) => void;
  /** Set while the proxy drains. */
  isHurried = false;

  constructor(limits: ProxyLimits, onFailure: (connection: Connection, reply: Reply) => void) {
    this.#limits = limits;
    this.#onFailure = onFailure;
  }

  get size(): number {
    return this.#served.size;
  }

  get #isFull(): boolean {
    return this.size >= this.#limits.maxConnections;
  }

  of(socket: Socket): Connection | undefined {
    return this.#served.get(socket);
  }

  /** Whether there is room for the connection. If not, it is answered and closed. */
  accept(socket: Socket): boolean {
    const isFull = this.#isFull;
    const group = isFull ? this.#turnedAway : this.#served;
    const connection = new Connection(socket);
    group.set(socket, connection);
    socket.on("error", ignore).on("close", () => group.delete(socket));
    if (!isFull) return true;
    this.#onFailure(connection, failure("too-many-connections"));
    if (group.size > MAX_TURNED_AWAY) socket.destroy();
    return false;
  }

  sweep(): void {
    const { headersTimeoutMs } = this.#limits;
    const headersMs = this.isHurried || this.#isFull ? Math.min(headersTimeoutMs, HURRIED_MS) : headersTimeoutMs;
    const now = performance.now();
    for (const connection of this.#all()) {
      const code = connection.enforce(now, headersMs, this.#limits);
      if (code) this.#onFailure(connection, failure(code));
    }
  }

  destroyAll(): void {
    for (const { socket } of this.#all()) reset(socket);
  }

  #all(): Connection[] {
    return [...this.#served.values(), ...this.#turnedAway.values()];
  }
}

/** A socket that fails also closes, and that is what is acted on. */
function ignore(): void {}
