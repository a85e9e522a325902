import { ConfigError, findCause, RefusedError } from "../../core/errors.js";
import { printable } from "../../support/printable.js";
import { UsageError } from "../../support/usage-error.js";
import { EXIT } from "./exit.js";
import { describeRefusal } from "./terminal.js";

/** `fetch failed` says nothing; its cause does. */
function reasonOf(error: unknown): string {
  if (!(error instanceof Error)) return "An unknown error occurred.";
  return error instanceof TypeError && error.cause instanceof Error ? error.cause.message : error.message;
}

/** Explains an error on standard error, and gives the exit status for it. */
export function reportError(error: unknown): number {
  const refusal = findCause(error, RefusedError);
  if (refusal) {
    process.stderr.write(`${describeRefusal(refusal, process.stderr)}\n`);
    return EXIT.refused;
  }
  const reason = printable(reasonOf(error));
  // Each line of a `ConfigError` is a fault of its own.
  process.stderr.write(
    `samehost: ${error instanceof ConfigError ? reason.replaceAll("\n", "\nsamehost: ") : reason}\n`,
  );
  return findCause(error, ConfigError) || error instanceof UsageError ? EXIT.usage : EXIT.failed;
}
