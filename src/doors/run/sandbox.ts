import { type ChildProcess, spawn } from "node:child_process";
import type { Server } from "node:net";
import { fileURLToPath } from "node:url";
import { IsolationError } from "./isolation-error.js";
import { endLeftovers } from "./leftovers.js";
import { createNamespace, type Namespace } from "./namespace.js";
import { outcomeOf } from "./setup-step.js";

const KEEPER = fileURLToPath(new URL("./keeper.js", import.meta.url));

export interface Sandbox extends Pick<Namespace, "enter"> {
  /** Listens on the sandbox's loopback, and is its only link to the outside. */
  readonly listener: Server;
  /** Ends every process that is still inside. */
  close(): Promise<void>;
}

/** Waits until the keeper has closed its own copy, which would take some of the connections. */
function receiveListener(keeper: ChildProcess): Promise<Server> {
  return new Promise((resolve, reject) => {
    keeper.once("message", (_, listener) => keeper.once("message", () => resolve(listener as Server)));
    const failure = "The new namespace could not be entered";
    outcomeOf(keeper, failure).then(() => reject(new IsolationError(`${failure}.`)), reject);
  });
}

export async function openSandbox(): Promise<Sandbox> {
  const { network, enter, release } = await createNamespace();
  // It enters as the command will, so a failure to enter shows here and is not taken for the command's own status.
  // The command can read its environment, so it gets only what Node may need to start. Its own session keeps it
  // from signals meant for the job.
  const [program, ...args] = enter([process.execPath, KEEPER, network]);
  const env = { LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH };
  const keeper = spawn(program, args, { stdio: ["ignore", "ignore", "pipe", "ipc"], env, detached: true });
  const close = async (): Promise<void> => {
    await endLeftovers(network, keeper.pid);
    if (keeper.pid !== undefined) keeper.kill("SIGKILL");
    release();
  };
  try {
    return { listener: await receiveListener(keeper), enter, close };
  } catch (error) {
    await close();
    throw error;
  }
}
