/** A mistake on the command line, or input that cannot be read. */
export class UsageError extends Error {
  override readonly name = "UsageError";
}
