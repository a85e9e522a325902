// What Linux's /proc says about processes. Elsewhere, and for a process that has gone, it says nothing.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

export interface ProcessState {
  readonly isStopped: boolean;
  readonly group: number;
  /** Whether its group is the one that its terminal listens to. */
  readonly isInForeground: boolean;
}

export function stateOf(pid: number): ProcessState | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const [state, , group, , , foreground] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return { isStopped: state === "T", group: Number(group), isInForeground: group === foreground };
  } catch {
    return undefined;
  }
}

/** Such as `net:[4026531840]`. The kernel reuses the number once nothing holds the namespace. */
export function networkOf(pid: number): string | undefined {
  try {
    return readlinkSync(`/proc/${pid}/ns/net`);
  } catch {
    return undefined;
  }
}

export function processesIn(network: string): number[] {
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid > 0 && networkOf(pid) === network);
}
