// A network namespace with nothing but loopback, inside a user namespace. The user namespace is what lets an ordinary
// user make one, and what takes from root the capabilities that it would need to enter another.
import { spawn } from "node:child_process";
import { closeSync, openSync, readlinkSync } from "node:fs";
import { networkOf } from "../processes.js";
import { type CommandLine, findSystemProgram, SHELL } from "../programs.js";
import { AdminShell } from "./admin-shell.js";
import { keepIdentity } from "./id-maps.js";
import { IsolationError, likelyCause, notInstalled } from "./isolation-error.js";
import { loopbackUpCommand } from "./loopback.js";
import { outcomeOf } from "./setup-step.js";

export interface Namespace {
  /** What /proc calls it. No other namespace can get that name until `release`. */
  readonly network: string;
  readonly admin: AdminShell;
  readonly adminPid: number;
  /** A command line that runs the given one inside, in the same process. */
  enter(command: CommandLine): CommandLine;
  release(): void;
}

export function utilLinux(name: string): string {
  const program = findSystemProgram(name);
  if (program) return program;
  throw notInstalled(`The program ${name} was not found.`, name === "mount" ? "mount" : "util-linux");
}

/** Shows the command `source` in place of the file at `path`. */
export async function mountOver({ admin }: Namespace, path: string, source: string): Promise<void> {
  await admin.run([utilLinux("mount"), "--no-mtab", "--bind", source, path]);
}

/** nsenter's options, each with the file under /proc/PID that it is given. Entering mounts resets the working folder. */
const NETWORK = { user: "ns/user", net: "ns/net" };
const NETWORK_AND_MOUNTS = { ...NETWORK, mount: "ns/mnt", wd: "cwd" };

/** With `hasOwnMounts`, what is mounted inside stays inside, while the machine's new mounts still show there. */
export async function createNamespace(hasOwnMounts: boolean): Promise<Namespace> {
  if (process.platform !== "linux") throw new IsolationError("Only Linux has network namespaces.");
  const [unshare, nsenter, loopbackUp] = [utilLinux("unshare"), utilLinux("nsenter"), loopbackUpCommand()];
  const mounts = hasOwnMounts ? ["--mount", "--propagation=slave"] : [];
  // Its own session keeps it from signals meant for the job.
  const shell = spawn(unshare, ["--user", "--net", ...mounts, "--keep-caps", "--", SHELL], { env: {}, detached: true });
  const failure = "A network namespace could not be set up";
  const outcome = outcomeOf(shell, failure);
  // Open descriptors cannot come to mean other namespaces, as a pid can.
  const held: number[] = [];
  const release = (): void => {
    shell.stdin?.destroy();
    for (const descriptor of held.splice(0)) closeSync(descriptor);
  };
  try {
    if (shell.pid === undefined) await outcome;
    const pid = shell.pid as number;
    const admin = new AdminShell(shell);
    // Any answer shows that the namespaces exist. With none, unshare's own complaint says why.
    await admin.run([":"]).catch(() => outcome);
    // Under a /proc of another pid namespace, our pids would name strangers.
    if (readlinkSync("/proc/self") !== String(process.pid)) throw new Error("/proc shows other processes than ours");
    const options = Object.entries(hasOwnMounts ? NETWORK_AND_MOUNTS : NETWORK).map(([option, file]) => {
      held.push(openSync(`/proc/${pid}/${file}`, "r"));
      return `--${option}=/proc/${process.pid}/fd/${held.at(-1)}`;
    });
    const network = networkOf(pid);
    if (network === undefined || network === networkOf(process.pid)) throw new Error("unshare made none");
    keepIdentity(pid);
    await admin.run(loopbackUp);
    const enter = (command: CommandLine): CommandLine => [
      nsenter,
      ...options,
      "--preserve-credentials",
      "--",
      ...command,
    ];
    return { network, admin, adminPid: pid, enter, release };
  } catch (error) {
    release();
    if (error instanceof IsolationError) throw error;
    throw new IsolationError(`${failure} (${(error as Error).message}).`, likelyCause());
  }
}
