// A network namespace with nothing but loopback, inside a user namespace. The user namespace is what lets an ordinary
// user make one, and what takes from root the capabilities that it would need to enter another.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readlinkSync } from "node:fs";
import { keepIdentity } from "./id-maps.js";
import { IsolationError, likelyCause } from "./isolation-error.js";
import { loopbackUpCommand } from "./loopback.js";
import { networkOf } from "./processes.js";
import { findSystemProgram, SHELL } from "./programs.js";
import { outcomeOf } from "./setup-step.js";

export type CommandLine = readonly [program: string, ...args: string[]];

export interface Namespace {
  /** What /proc calls it. The name is its own until `release`. */
  readonly network: string;
  /** A command line that runs the given one inside, in the same process. */
  enter(command: CommandLine): CommandLine;
  release(): void;
}

function utilLinux(name: string): string {
  const program = findSystemProgram(name);
  if (!program) throw new IsolationError(`The program ${name} was not found.`, "Install the util-linux package.");
  return program;
}

/** Open descriptors keep the namespaces alive with no process in them, and cannot come to mean others as a pid can. */
function hold(pid: number, nsenter: string): Namespace {
  const descriptors = ["user", "net"].map((kind) => openSync(`/proc/${pid}/ns/${kind}`, "r"));
  const [user, net] = descriptors.map((descriptor) => `/proc/${process.pid}/fd/${descriptor}`) as [string, string];
  return {
    network: readlinkSync(net),
    enter: (command) => [nsenter, `--user=${user}`, `--net=${net}`, "--preserve-credentials", "--", ...command],
    release: () => descriptors.forEach(closeSync),
  };
}

export async function createNamespace(): Promise<Namespace> {
  if (process.platform !== "linux") throw new IsolationError("Only Linux has network namespaces.");
  const [unshare, nsenter] = [utilLinux("unshare"), utilLinux("nsenter")];
  // The shell says that the namespaces exist, then waits until we hold them.
  const waitThenRun = [SHELL, "-c", 'echo && read -r _ && exec "$@"', "sh", ...loopbackUpCommand()];
  const founder = spawn(unshare, ["--user", "--net", "--keep-caps", "--", ...waitThenRun], { env: {} });
  const outcome = outcomeOf(founder, "A network namespace could not be set up");
  let namespace: Namespace | undefined;
  try {
    await Promise.race([outcome, once(founder.stdout, "data")]);
    const pid = founder.pid as number;
    // Under a /proc of another pid namespace, our pids would name strangers.
    if (readlinkSync("/proc/self") !== String(process.pid)) throw new Error("/proc shows other processes than ours");
    namespace = hold(pid, nsenter);
    if (namespace.network === networkOf(process.pid)) throw new Error("unshare made none");
    keepIdentity(pid);
    founder.stdin.end("\n");
    await outcome;
    return namespace;
  } catch (error) {
    founder.stdin?.destroy();
    namespace?.release();
    if (error instanceof IsolationError) throw error;
    throw new IsolationError(`A network namespace could not be set up (${(error as Error).message}).`, likelyCause());
  }
}
