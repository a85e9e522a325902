// The shell that made the namespaces. It alone holds the capabilities to change their routes, rules and mounts: for an
// ordinary user, a process that enters later has none. It runs what we write to it, and ends when we do.
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { createInterface } from "node:readline";
import type { CommandLine } from "../programs.js";

const STATUS_MARK = "samehost-status ";

const quoted = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

interface Job {
  readonly output: string[];
  readonly resolve: (output: string) => void;
  readonly reject: (error: Error) => void;
}

export class AdminShell {
  readonly #shell: ChildProcessWithoutNullStreams;
  /** The shell runs one command at a time, so answers come in this order. */
  readonly #jobs: Job[] = [];
  #hasEnded = false;

  constructor(shell: ChildProcessWithoutNullStreams) {
    this.#shell = shell;
    createInterface({ input: shell.stdout })
      .on("line", (line) => this.#onLine(line))
      .on("close", () => {
        this.#hasEnded = true;
        for (const { reject } of this.#jobs.splice(0)) reject(new Error("its shell has ended"));
      });
  }

  /** Gives what the command printed. If it fails, rejects with the first line of that. */
  run(command: CommandLine, input = ""): Promise<string> {
    if (this.#hasEnded) return Promise.reject(new Error("its shell has ended"));
    const pipeline = `printf %s ${quoted(input)} | ${command.map(quoted).join(" ")} 2>&1`;
    this.#shell.stdin.write(`${pipeline}; printf '\\n${STATUS_MARK}%s\\n' $?\n`);
    return new Promise((resolve, reject) => this.#jobs.push({ output: [], resolve, reject }));
  }

  #onLine(line: string): void {
    const job = this.#jobs[0];
    if (!job) return;
    if (!line.startsWith(STATUS_MARK)) return void job.output.push(line);
    this.#jobs.shift();
    const status = line.slice(STATUS_MARK.length);
    if (status === "0") job.resolve(job.output.join("\n"));
    else job.reject(new Error(job.output.find(Boolean) ?? `status ${status}`));
  }
}
