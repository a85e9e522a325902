import { loadGate } from "../../../config/load.js";
import type { FlagValues } from "../../../config/settings.js";
import { IsolationError } from "../../../doors/run/isolation-error.js";
import type { CommandLine } from "../../../doors/run/namespace.js";
import { StartError } from "../../../doors/run/programs.js";
import { runBehindProxy } from "../../../doors/run/run.js";
import { dieBy } from "../../../doors/run/supervise.js";
import { UsageError } from "../../../support/usage-error.js";
import { RefusalNotices } from "./refusal-notices.js";

export interface RunOptions {
  readonly isolate: boolean;
  readonly quiet?: boolean;
}

function explain({ message, hint }: IsolationError): UsageError {
  const lines = [
    "The command was not run, because it cannot be isolated here.",
    message,
    hint,
    "--no-isolate runs it with the proxy variables alone, and a program that ignores them is then not guarded.",
  ];
  return new UsageError(lines.filter(Boolean).join("\n  "));
}

export async function runCommand(flags: FlagValues, command: CommandLine, options: RunOptions): Promise<number> {
  // This overwrites our arguments, which the command could read in /proc and which may hold a proxy's password.
  process.title = "samehost run";
  const notices = options.quiet ? undefined : new RefusalNotices();
  const gate = loadGate(flags, { onRefusal: (refusal) => notices?.add(refusal) });
  try {
    const ending = await runBehindProxy(gate, command, options.isolate);
    await notices?.finish();
    // A lookup that the command left hanging must not hold up the exit.
    return process.exit(typeof ending === "number" ? ending : dieBy(ending));
  } catch (error) {
    if (error instanceof IsolationError) throw explain(error);
    if (!(error instanceof StartError)) throw error;
    process.stderr.write(`samehost: ${error.message}\n`);
    return error.status;
  }
}
