import { write } from "node:fs";
import { printable } from "../../../support/printable.js";
import { describeRefusal } from "../../output/terminal.js";

const MAX_NOTICES = 10;

/** Tells the user why a command's connections fail. Most clients show only "403", a reset or a failed lookup. */
export class Notices {
  // Node makes a pipe non-blocking when it first opens it as a stream, and starting the command undoes that. So it is
  // opened now: later, the command's own writes would start to fail with EAGAIN.
  readonly #stream = process.stderr;
  readonly #refusals = new Set<string>();
  readonly #remarks = new Set<string>();
  #notShown = 0;
  #written = Promise.resolve();

  refusal({ code, message, hint }: { code: string; message: string; hint?: string }): void {
    if (this.#refusals.has(message) || this.#refusals.size === MAX_NOTICES) {
      this.#notShown++;
      return;
    }
    this.#refusals.add(message);
    this.#say(describeRefusal({ code, message: printable(message), hint: hint && printable(hint) }, this.#stream));
  }

  /** Says anything else, once. */
  remark(text: string): void {
    if (this.#remarks.has(text) || this.#remarks.size === MAX_NOTICES) return;
    this.#remarks.add(text);
    this.#say(printable(text));
  }

  async finish(): Promise<void> {
    const count = this.#notShown;
    if (count > 0) this.#say(`${count} more ${count === 1 ? "request was" : "requests were"} refused.`);
    await this.#written;
  }

  /** Writes on another thread and ignores failure, so that a full or closed pipe does not stop the proxy. */
  #say(text: string): void {
    // The command may have put the terminal in raw mode.
    const lines = `samehost: ${text}\n`.replaceAll("\n", this.#stream.isTTY ? "\r\n" : "\n");
    this.#written = this.#written.then(() => new Promise((done) => write(this.#stream.fd, lines, () => done())));
  }
}
