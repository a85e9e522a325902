import type { Writable } from "node:stream";
import { jsonEscape } from "../../../support/printable.js";

/** What may wait for a slow reader. Lines past it are dropped, so that the log cannot stall or swell the proxy. */
const MAX_BACKLOG_BYTES = 4 * 1024 * 1024;
const FLUSH_AFTER_MS = 10;
const SEPARATOR = "\n";
/** No string in JSON can hold this, since its quotes would be escaped. */
const BETWEEN_ENTRIES = `},${JSON.stringify(SEPARATOR)},{`;

/** One JSON object a line. Lines are written in batches, as a write costs more than a decision. */
export class JsonLog {
  /** Lines lost to a reader that was too slow or had gone. */
  dropped = 0;
  readonly #stream: Writable;
  /** Those of one millisecond, each followed by the separator. */
  readonly #entries: unknown[] = [];
  #entriesMs = 0;
  #text = "";
  #lines = 0;
  #droppedAndTold = 0;
  #isBroken = false;

  constructor(stream: Writable) {
    this.#stream = stream.on("error", (error: NodeJS.ErrnoException) => {
      // A full disk may get better. A closed pipe does not.
      this.#isBroken = error.code === "EPIPE";
    });
  }

  /** The entry must have a key, and must not change afterwards. */
  write(entry: object): void {
    const ms = Date.now();
    if (ms !== this.#entriesMs) this.#format();
    this.#entriesMs = ms;
    this.#entries.push(entry, SEPARATOR);
    if (++this.#lines === 1) setTimeout(() => this.#writeBatch(), FLUSH_AFTER_MS);
  }

  /** Resolves when the reader has taken every line so far, or has gone. A stalled reader keeps it waiting. */
  flush(): Promise<void> {
    this.#writeBatch();
    return new Promise((resolve) => this.#stream.write("", () => resolve()));
  }

  /** One call of `JSON.stringify` for many entries takes half the time of one for each. */
  #format(): void {
    if (this.#entries.length === 0) return;
    const start = `{"time":"${new Date(this.#entriesMs).toISOString()}",`;
    const entries = JSON.stringify(this.#entries.splice(0).slice(0, -1)).slice("[{".length, -"]".length);
    this.#text += `${start}${entries.replaceAll(BETWEEN_ENTRIES, `}\n${start}`)}\n`;
  }

  #writeBatch(): void {
    this.#format();
    const [text, lines] = [this.#text, this.#lines];
    if (lines === 0) return;
    this.#text = "";
    this.#lines = 0;
    if (this.#isBroken || this.#stream.writableLength > MAX_BACKLOG_BYTES) {
      this.dropped += lines;
      return;
    }
    // JSON lets through characters that a terminal obeys.
    this.#stream.write(text.replace(/[\x7f-\uffff]/g, jsonEscape), (error) => {
      if (error) this.dropped += lines;
      else if (this.dropped > this.#droppedAndTold) {
        this.write({ event: "log-dropped", lines: this.dropped - this.#droppedAndTold });
        this.#droppedAndTold = this.dropped;
      }
    });
  }
}
