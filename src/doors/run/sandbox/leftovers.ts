import { setTimeout as sleep } from "node:timers/promises";
import { processesIn } from "../processes.js";

const POLL_MS = 20;

/** The first wait is for a filter such as `tee`, which ends by itself just after the command. */
const STAGES = [
  { signal: undefined, waitMs: 250 },
  { signal: "SIGTERM", waitMs: 2000 },
  { signal: "SIGKILL", waitMs: 1000 },
] as const;

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has just ended.
  }
}

/** Ends what the command left in its namespace, where a daemon would live on with no network at all. */
export async function endLeftovers(network: string, helpers: readonly (number | undefined)[]): Promise<void> {
  for (const { signal, waitMs } of STAGES) {
    const signalled = new Set<number>();
    for (let waited = 0; waited < waitMs; waited += POLL_MS) {
      const left = processesIn(network).filter((pid) => !helpers.includes(pid));
      if (left.length === 0) return;
      for (const pid of left) {
        if (signal && !signalled.has(pid)) send(pid, signal);
        signalled.add(pid);
      }
      await sleep(POLL_MS);
    }
  }
}
