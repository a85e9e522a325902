// One run from start to end: the sandbox, what serves it, and the command.
import type { Gate } from "../../gate/gate.js";
import { environmentFor } from "./command/environment.js";
import { type Ending, prepareLaunch } from "./command/launch.js";
import { supervise } from "./command/supervise.js";
import { type CommandLine, expectRunnable } from "./programs.js";
import { CaptureError } from "./sandbox/isolation-error.js";
import { openSandbox, type Sandbox } from "./sandbox/sandbox.js";
import { openEngineSockets } from "./sandbox/unix-sockets.js";
import type { RunSettings } from "./settings.js";

async function openBestSandbox(settings: RunSettings): Promise<Sandbox> {
  const { hideSockets, onNotice } = settings;
  const options = { ...settings, onFailure: ({ message }: Error) => onNotice(message) };
  const sandbox = await openSandbox(options).catch(async (error: unknown) => {
    if (!(error instanceof CaptureError)) throw error;
    const plain = await openSandbox({ ...options, capture: false });
    onNotice("only programs that use the proxy variables have a network here. For the reason, run: samehost doctor");
    return plain;
  });
  const [engine] = hideSockets ? [] : openEngineSockets();
  if (engine)
    onNotice(`the command can open ${engine}, which leads round the guard. To prevent that, add --hide-sockets`);
  return sandbox;
}

/** Runs a command whose every connection is judged by the gate. */
export async function runGuarded(gate: Gate, command: CommandLine, settings: RunSettings): Promise<Ending> {
  if (process.platform !== "win32") expectRunnable(command[0]);
  const launch = prepareLaunch();
  // The code that serves the command loads while other processes set the sandbox up.
  let loading: Promise<typeof import("./serve.js")> | undefined;
  const load = () => (loading ??= import("./serve.js"));
  const sandbox = settings.isolate ? await openBestSandbox({ ...settings, onWaiting: load }) : undefined;
  const tidying = new AbortController();
  try {
    const network = await (await load()).serve(gate, sandbox, settings);
    try {
      const environment = environmentFor(network.proxyUrl, process.env, network.captured);
      const ending = await supervise(launch, sandbox?.enter(command) ?? command, environment, tidying.signal);
      if (typeof ending === "number" && ending !== 0) await network.explainFailure();
      // In this order, so that a daemon can still reach its servers while it shuts down.
      await sandbox?.empty();
      await network.drain();
      return ending;
    } finally {
      await network.close();
    }
  } finally {
    await sandbox?.close();
    tidying.abort();
  }
}
