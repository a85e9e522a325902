// The command shares our process group, so Ctrl-C reaches it without our help, while `kill PID` does not. Node cannot
// say who sent a signal. A small shell in the same group can: a signal that it got too was sent to the group.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { SHELL } from "../programs.js";

// It names each signal that it gets and answers each line with an empty one. If its input ends we were killed outright,
// and it does the same to the command.
const SCRIPT = `
trap "" PIPE
for name in "$@"; do trap "echo SIG$name; interrupted=1" "$name"; done
echo
while interrupted=; do
  if read -r line; then command=\${line:-$command}; echo
  elif [ -z "$interrupted" ]; then break; fi
done
[ -z "$command" ] || kill -s KILL "$command"`;

export interface Witness {
  /** Has this process killed if we are. */
  watch(pid: number): void;
  /** Whether the signal that we have just had went to our whole group. */
  alsoGot(signal: NodeJS.Signals): Promise<boolean>;
  dismiss(): void;
}

/** Gives undefined where there is no shell to run. */
export async function startWitness(signals: readonly NodeJS.Signals[]): Promise<Witness | undefined> {
  const names = signals.map((signal) => signal.slice("SIG".length));
  const shell = spawn(SHELL, ["-c", SCRIPT, "samehost-witness", ...names], {
    stdio: ["pipe", "pipe", "ignore"],
    env: {},
  });
  shell.on("error", () => {});
  if (shell.pid === undefined) return undefined;
  shell.stdin.on("error", () => {});

  const seen = new Set<string>();
  const asking = new Map<string, number>();
  const waiting: (() => void)[] = [];
  const lines = createInterface({ input: shell.stdout });
  lines.on("line", (line) => (line ? seen.add(line) : waiting.shift()?.()));
  const gone = once(lines, "close");
  const answer = (): Promise<unknown> => Promise.race([gone, new Promise<void>((resolve) => waiting.push(resolve))]);
  const tell = (line: string): Promise<unknown> => {
    shell.stdin.write(`${line}\n`);
    return answer();
  };
  await answer();

  return {
    watch: (pid) => void tell(String(pid)),
    async alsoGot(signal) {
      // A shell runs its traps before its next command, so the answer comes after any report.
      asking.set(signal, (asking.get(signal) ?? 0) + 1);
      await tell("");
      asking.set(signal, (asking.get(signal) ?? 1) - 1);
      // A burst may merge into fewer signals in one process than in the other, so one report covers all of it.
      return asking.get(signal) === 0 ? seen.delete(signal) : seen.has(signal);
    },
    dismiss: () => void shell.kill("SIGKILL"),
  };
}
