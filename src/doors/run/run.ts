import type { Gate } from "../../gate/gate.js";
import { openProxy } from "../proxy/open.js";
import { environmentFor } from "./environment.js";
import type { CommandLine } from "./namespace.js";
import { expectRunnable } from "./programs.js";
import { openSandbox } from "./sandbox.js";
import { type Ending, supervise } from "./supervise.js";

/** Runs a command with a proxy of its own, which is its only way out if `isolate` is set. */
export async function runBehindProxy(gate: Gate, command: CommandLine, isolate: boolean): Promise<Ending> {
  if (process.platform !== "win32") expectRunnable(command[0]);
  const sandbox = isolate ? await openSandbox() : undefined;
  try {
    const proxy = await openProxy(gate, sandbox ? { listener: sandbox.listener } : { host: "127.0.0.1", port: 0 });
    try {
      return await supervise(sandbox?.enter(command) ?? command, environmentFor(proxy.url, process.env));
    } finally {
      await proxy.close();
    }
  } finally {
    await sandbox?.close();
  }
}
