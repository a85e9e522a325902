/** Calls a user's listener. Whether it throws or rejects, the verdict stands. */
export function callSafely<T>(listener: ((value: T) => unknown) | undefined, value: T): void {
  try {
    const result = listener?.(value);
    if (result instanceof Promise) result.catch(() => {});
  } catch {
    // Nobody is left to tell: the listener is how we report.
  }
}
