import type { ChildProcess } from "node:child_process";
import { IsolationError, likelyCause } from "./isolation-error.js";

const MAX_COMPLAINT_LENGTH = 300;

/** Watches a process of the set-up. Resolves if it ends well, and otherwise rejects with what it complained of. */
export function outcomeOf(step: ChildProcess, failure: string): Promise<void> {
  let complaint = "";
  step.stderr?.setEncoding("utf8").on("data", (text: string) => {
    complaint = (complaint + text).slice(0, MAX_COMPLAINT_LENGTH);
  });
  step.stdin?.on("error", () => {});
  const outcome = new Promise<void>((resolve, reject) => {
    const fail = (detail: string | undefined): void =>
      reject(new IsolationError(detail ? `${failure} (${detail}).` : `${failure}.`, likelyCause()));
    step.on("error", (error) => fail(error.message));
    step.on("close", (status) => (status === 0 ? resolve() : fail(complaint.trim().split("\n")[0])));
  });
  // A step that is killed because another failed has no one waiting for it.
  outcome.catch(() => {});
  return outcome;
}
