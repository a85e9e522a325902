import { ReadError } from "./errors.js";

/** Runs `work` with a signal that aborts when the time is up or the caller's signal aborts, and rejects with why. */
export async function withDeadline<T>(
  timeoutMs: number,
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  outer?.throwIfAborted();
  const controller = new AbortController();
  const follow = (): void => controller.abort(outer?.reason);
  const expire = (): void =>
    controller.abort(new ReadError("timeout", `The page was not read within ${timeoutMs / 1000} s.`));
  const timer = setTimeout(expire, timeoutMs);
  outer?.addEventListener("abort", follow);
  try {
    return await work(controller.signal);
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener("abort", follow);
    // Drops the connection of a body that was left unread.
    controller.abort();
  }
}
