import type { Socket } from "node:net";
import type { Admitted } from "../admission/admission.js";
import type { ClosedEvent } from "../events.js";
import { dialOutbound } from "./outbound.js";

/** One admitted tunnel or request while it lasts. It counts the bytes on its connection to the destination. */
export class Transfer {
  readonly admitted: Admitted;
  /** Why the proxy cut it short, if it did. */
  endedBy: string | undefined = undefined;
  #destination: Socket | undefined;
  // A kept connection has carried other requests, and a request that is sent again has two connections.
  #upOffset = 0;
  #downOffset = 0;
  readonly #startedAt = performance.now();

  constructor(admitted: Admitted) {
    this.admitted = admitted;
  }

  get destination(): Socket | undefined {
    return this.#destination;
  }

  set destination(socket: Socket) {
    this.#upOffset = this.bytesUp - socket.bytesWritten;
    this.#downOffset = this.bytesDown - socket.bytesRead;
    this.#destination = socket;
  }

  get bytesUp(): number {
    return this.#upOffset + (this.#destination?.bytesWritten ?? 0);
  }

  get bytesDown(): number {
    return this.#downOffset + (this.#destination?.bytesRead ?? 0);
  }

  connect(client: Socket, timeoutMs: number, speaks?: "http" | "https"): Promise<Socket> {
    const { way, via } = this.admitted;
    if (!way.route) return Promise.resolve(way.inside);
    return dialOutbound({ gate: this.admitted.client.gate, route: way.route, via }, client, timeoutMs, speaks);
  }

  /** Adds its bytes to its client's. There is no event for one that never had a connection. */
  end(): ClosedEvent | undefined {
    const { usage, target, from, way } = this.admitted;
    if (!this.#destination) return void way.inside?.destroy();
    const { bytesUp, bytesDown } = this;
    usage.bytesUp += bytesUp;
    usage.bytesDown += bytesDown;
    if (way.inside) return undefined;
    const { client, source, method } = from;
    const { host, port } = target;
    const durationMs = Math.round(performance.now() - this.#startedAt);
    return { event: "closed", client, source, method, host, port, bytesUp, bytesDown, durationMs, code: this.endedBy };
  }
}
