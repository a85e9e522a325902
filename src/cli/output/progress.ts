const QUIET_FOR_MS = 500;
const REDRAW_MS = 100;

/** A status line on a terminal's standard error. It appears only once the work has taken a while. */
export class Progress {
  readonly #timer: NodeJS.Timeout | undefined;
  #isShown = false;

  constructor(status: () => string) {
    if (!process.stderr.isTTY || process.env.TERM === "dumb") return;
    const started = Date.now();
    this.#timer = setInterval(() => {
      if (Date.now() - started < QUIET_FOR_MS) return;
      process.stderr.write(`\r\x1b[K${status()}`);
      this.#isShown = true;
    }, REDRAW_MS).unref();
  }

  /** Makes way for a line of output. */
  clear(): void {
    if (this.#isShown) process.stderr.write("\r\x1b[K");
    this.#isShown = false;
  }

  stop(): void {
    clearInterval(this.#timer);
    this.clear();
  }
}
