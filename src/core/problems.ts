import { ConfigError } from "./errors.js";

/** A screenful. */
const MAX_LISTED = 20;

/** Gathers what is wrong with some settings, so that one error can list it all. */
export class Problems {
  readonly warnings: string[] = [];
  readonly #errors: string[] = [];

  /** Notes a `ConfigError` under its place. Any other error is thrown on, as is the list once it is full. */
  add(place: string, error: unknown): void {
    if (!(error instanceof ConfigError)) throw error;
    if (this.#errors.length >= MAX_LISTED) throw new ConfigError([...this.#errors, "There are more."].join("\n"));
    this.#errors.push(`${place}: ${error.message}`);
  }

  warn(place: string, message: string): void {
    if (this.warnings.length < MAX_LISTED) this.warnings.push(`${place}: ${message}`);
  }

  /** What `read` gives, or undefined if it failed and that has been noted. */
  attempt<T>(place: string, read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      this.add(place, error);
      return undefined;
    }
  }

  throwIfAny(): void {
    if (this.#errors.length > 0) throw new ConfigError(this.#errors.join("\n"));
  }
}
