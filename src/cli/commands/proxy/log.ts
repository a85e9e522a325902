import type { Writable } from "node:stream";
import { jsonEscape } from "../../../support/printable.js";

/** What may wait for a slow reader. Lines past it are dropped, so that the log cannot stall or swell the proxy. */
const MAX_BACKLOG_BYTES = 4 * 1024 * 1024;
const FLUSH_AFTER_MS = 10;

/** One JSON object a line. Lines are written in batches, as a write costs more than a decision. */
export class JsonLog {
  /** Lines lost to a reader that was too slow or had gone. */
  dropped = 0;
  readonly #stream: Writable;
  #batch: string[] = [];
  #droppedAndTold = 0;
  #isBroken = false;
  #clock = { ms: 0, text: "" };

  constructor(stream: Writable) {
    this.#stream = stream.on("error", (error: NodeJS.ErrnoException) => {
      // A full disk may get better. A closed pipe does not.
      this.#isBroken = error.code === "EPIPE";
    });
  }

  write(entry: object): void {
    const ms = Date.now();
    if (ms !== this.#clock.ms) this.#clock = { ms, text: new Date(ms).toISOString() };
    const count = this.#batch.push(`{"time":"${this.#clock.text}",${JSON.stringify(entry).slice(1)}\n`);
    if (count === 1) setTimeout(() => this.#writeBatch(), FLUSH_AFTER_MS);
  }

  /** Resolves when the reader has taken every line so far, or has gone. A stalled reader keeps it waiting. */
  flush(): Promise<void> {
    this.#writeBatch();
    return new Promise((resolve) => this.#stream.write("", () => resolve()));
  }

  #writeBatch(): void {
    const lines = this.#batch;
    if (lines.length === 0) return;
    this.#batch = [];
    if (this.#isBroken || this.#stream.writableLength > MAX_BACKLOG_BYTES) {
      this.dropped += lines.length;
      return;
    }
    // JSON lets through characters that a terminal obeys.
    this.#stream.write(lines.join("").replace(/[\x7f-\uffff]/g, jsonEscape), (error) => {
      if (error) this.dropped += lines.length;
      else if (this.dropped > this.#droppedAndTold) {
        this.write({ event: "log-dropped", lines: this.dropped - this.#droppedAndTold });
        this.#droppedAndTold = this.dropped;
      }
    });
  }
}
