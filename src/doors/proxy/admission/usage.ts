// What each client has in use, for its limits and for the metrics.
import type { Client } from "./access.js";
import { Rate } from "./rate.js";

export interface UsageFigures {
  connections: number;
  /** Towards destinations. */
  bytesUp: number;
  bytesDown: number;
}

/** It is kept by the client's name, so a reload does not reset it. */
export class Usage implements UsageFigures {
  connections = 0;
  bytesUp = 0;
  bytesDown = 0;
  readonly #requests = new Rate();

  hasRoomForConnection({ maxConnections }: Client): boolean {
    return maxConnections === undefined || this.connections < maxConnections;
  }

  /** A second's worth may come at once. */
  takeRequest({ requestsPerSecond }: Client): boolean {
    if (requestsPerSecond === undefined) return true;
    if (!this.#requests.hasRoom(requestsPerSecond, requestsPerSecond)) return false;
    this.#requests.use();
    return true;
  }
}
