import type { ClientRequest } from "node:http";
import type { Socket } from "node:net";

export type Done = (error: Error | null, socket?: Socket) => void;

/**
 * A request's wait for its socket. Node carries out timeouts and aborts on the socket, so until there is one they are
 * carried out here.
 */
export class PendingConnection {
  #done: Done | undefined;
  readonly #timeout: NodeJS.Timeout | undefined;

  constructor(request: (ClientRequest & { timeout?: number }) | undefined, done: Done) {
    this.#done = done;
    if (!request) return;
    if (request.timeout) this.#timeout = setTimeout(() => request.emit("timeout"), request.timeout);
    const { destroy } = request;
    request.destroy = (error) => {
      destroy.call(request, error);
      this.fail(error);
      return request;
    };
  }

  get isSettled(): boolean {
    return this.#done === undefined;
  }

  deliver(socket: Socket): void {
    if (this.isSettled) socket.destroy();
    else this.#settle(null, socket);
  }

  fail(error?: Error): void {
    if (!this.isSettled) this.#settle(error ?? Object.assign(new Error("socket hang up"), { code: "ECONNRESET" }));
  }

  #settle(...result: Parameters<Done>): void {
    const done = this.#done;
    this.#done = undefined;
    clearTimeout(this.#timeout);
    done?.(...result);
  }
}
