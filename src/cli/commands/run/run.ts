import { loadGate } from "../../../config/load.js";
import type { FlagValues } from "../../../config/settings.js";
import { dieBy } from "../../../doors/run/command/supervise.js";
import type { PublishedPort } from "../../../doors/run/localhost.js";
import { type CommandLine, StartError } from "../../../doors/run/programs.js";
import { runGuarded } from "../../../doors/run/run.js";
import { IsolationError } from "../../../doors/run/sandbox/isolation-error.js";
import { realPathOf } from "../../../doors/run/sandbox/unix-sockets.js";
import type { RunSettings } from "../../../doors/run/settings.js";
import { UsageError } from "../../../support/usage-error.js";
import { EXIT } from "../../output/exit.js";
import { Notices } from "./notices.js";

export interface RunOptions {
  readonly isolate: boolean;
  readonly capture: boolean;
  readonly publish?: readonly PublishedPort[];
  readonly hideSockets?: boolean;
  readonly allowSocket?: readonly string[];
  readonly learn?: string;
  readonly log?: string;
  readonly reportOnly?: boolean;
  readonly quiet?: boolean;
}

function explain({ message, hint }: IsolationError): UsageError {
  const lines = [
    "The command was not run, because it cannot be isolated here.",
    message,
    hint,
    "For the remedy, run: samehost doctor",
    "--no-isolate runs it with the proxy variables alone, and a program that ignores them is then not guarded.",
  ];
  return new UsageError(lines.filter(Boolean).join("\n  "));
}

function settingsOf(options: RunOptions): Omit<RunSettings, "onNotice"> {
  const { isolate, capture, publish = [], hideSockets = false, allowSocket = [], reportOnly = false } = options;
  if (allowSocket.length > 0 && !hideSockets)
    throw new UsageError("--allow-socket needs --hide-sockets, without which every socket is open.");
  if (allowSocket.includes("")) throw new UsageError("--allow-socket takes the path of a socket or a folder.");
  return { isolate, capture, published: publish, hideSockets, allowedSockets: allowSocket.map(realPathOf), reportOnly };
}

export async function runCommand(flags: FlagValues, command: CommandLine, options: RunOptions): Promise<number> {
  // This overwrites our arguments, which the command could read in /proc and which may hold a proxy's password.
  process.title = "samehost run";
  const settings = settingsOf(options);
  const notices = options.quiet ? undefined : new Notices();
  const onNotice = (text: string): void => notices?.remark(text);
  const gate = loadGate(flags, { onRefusal: (refusal) => notices?.refusal(refusal) });
  for (const proxy of Object.values(gate.policy.upstreamProxy))
    if (proxy?.scheme === "unusable") onNotice(proxy.reason);
  const isRecorded = options.learn !== undefined || options.log !== undefined || options.reportOnly;
  const records = isRecorded ? (await import("./records.js")).openRecords(options, onNotice) : undefined;
  try {
    const ending = await runGuarded(gate, command, {
      ...settings,
      onNotice,
      onEvent: records?.onEvent,
      onUse: records?.onUse,
    });
    // The records come first, since the notices wait for whoever reads them.
    const problem = await records?.finish().catch((error: Error) => error);
    await notices?.finish();
    if (problem) process.stderr.write(`samehost: ${problem.message}\n`);
    // A command that succeeded must not read as a run that did, if its records were not written.
    const status = typeof ending === "number" ? ending || (problem ? EXIT.usage : 0) : dieBy(ending);
    // A lookup that the command left hanging must not hold up the exit.
    return process.exit(status);
  } catch (error) {
    if (error instanceof IsolationError) throw explain(error);
    if (!(error instanceof StartError)) throw error;
    process.stderr.write(`samehost: ${error.message}\n`);
    return error.status;
  }
}
