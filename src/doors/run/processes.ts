// What Linux's /proc says about processes. Elsewhere, and for a process that has gone, it says nothing.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

export interface ProcessState {
  readonly isStopped: boolean;
  readonly group: number;
  /** Whether its group is the one that its terminal listens to. */
  readonly isInForeground: boolean;
  /** Set once it has ended and until its parent collects it: the number of the signal that killed it, or 0. */
  readonly killedBy: number | undefined;
}

/** `exit_code` in proc_pid_stat(5), counted from the field after the name. */
const WAIT_STATUS_FIELD = 49;

export function stateOf(pid: number): ProcessState | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const [state, , group, , , foreground] = fields;
    const killedBy = state === "Z" ? Number(fields[WAIT_STATUS_FIELD]) & 0x7f : undefined;
    return { isStopped: state === "T", group: Number(group), isInForeground: group === foreground, killedBy };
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
