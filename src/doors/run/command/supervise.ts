import { constants } from "node:os";

import { stateOf } from "../processes.js";
import { type CommandLine, StartError } from "../programs.js";
import type { Ending, Launch, Launched } from "./launch.js";
import { startWitness, type Witness } from "./witness.js";

// Listening for SIGUSR1 also keeps the command from opening Node's debugger in this process.
const PASSED_ON = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGWINCH"] as const;

/** A Windows console gives these to the command itself, so we need only outlive them. */
const CONSOLE_EVENTS = ["SIGINT", "SIGBREAK"] as const;

const sharesOurGroup = (pid: number): boolean => stateOf(pid)?.group === stateOf(process.pid)?.group;

async function passOn(signal: NodeJS.Signals, child: Launched, witness: Witness | undefined): Promise<void> {
  const hasIt = (await witness?.alsoGot(signal)) && sharesOurGroup(child.pid);
  if (!hasIt) child.kill(signal);
}

/** A full-screen program reads Ctrl-Z as a key and may stop only itself, while the shell is waiting for us. */
function stopWith({ pid }: Launched): void {
  const state = stateOf(pid);
  if (state?.isStopped && state.isInForeground && sharesOurGroup(pid)) process.kill(process.pid, "SIGTSTP");
}

/**
 * Runs a command on our own standard streams and in our process group, so that a terminal treats it as the job. Signals
 * stay caught until `tidiedUp`, so that a second Ctrl-C does not cost the user what is written at the end.
 */
export async function supervise(
  launch: Launch,
  command: CommandLine,
  env: NodeJS.ProcessEnv,
  tidiedUp: AbortSignal,
): Promise<Ending> {
  const isWindows = process.platform === "win32";
  const witness = isWindows ? undefined : await startWitness(PASSED_ON);
  const signals = isWindows ? CONSOLE_EVENTS : ([...PASSED_ON, "SIGCHLD"] as const);
  let launched: Promise<Launched> | undefined;
  const onSignal = async (signal: NodeJS.Signals): Promise<void> => {
    const child = await launched?.catch(() => undefined);
    if (!child || isWindows) return;
    if (signal === "SIGCHLD") stopWith(child);
    else await passOn(signal, child, witness);
  };
  // Listen first: the command runs before we hear that it has started.
  for (const signal of signals) {
    process.on(signal, onSignal);
    tidiedUp.addEventListener("abort", () => process.off(signal, onSignal));
  }
  try {
    launched = launch(command, env);
    const { pid, ended } = await launched;
    witness?.watch(pid);
    return await ended;
  } catch (error) {
    throw new StartError(command[0], (error as NodeJS.ErrnoException).code !== "ENOENT");
  } finally {
    witness?.dismiss();
    launched = undefined;
  }
}

/** Dies as the command died, since a shell stops a loop only for a real SIGINT. Failing that, gives a shell's status. */
export function dieBy(signal: NodeJS.Signals): number {
  // A core file of ours would replace the command's, and none can be written here.
  if (process.platform === "linux" && stateOf(process.pid)) process.chdir("/proc");
  if (signal !== "SIGKILL") {
    // Node ignores or handles some signals. Removing the last listener restores the system's default.
    process.on(signal, () => {}).removeAllListeners(signal);
  }
  process.kill(process.pid, signal);
  return 128 + constants.signals[signal];
}
