import { createReadStream } from "node:fs";
import type { Verdict } from "../../../core/verdict/decision.js";
import type { Gate } from "../../../gate/gate.js";
import { UsageError } from "../../../support/usage-error.js";
import { EXIT } from "../../output/exit.js";
import { Progress } from "../../output/progress.js";
import { describeAllowed, describeRefusal, paint, print } from "../../output/terminal.js";
import { readUrlList } from "./url-list.js";

const CONCURRENCY = 32;

export interface CheckOptions {
  readonly file?: readonly string[];
  readonly floor?: boolean;
  readonly json?: boolean;
}

interface Entry {
  readonly url: string;
  readonly line?: number;
  /** How output refers to it, since a refused URL is never repeated. */
  readonly label: string;
}

type Result = Verdict | { ok: true };

async function* readEntries(urls: readonly string[], files: readonly string[]): AsyncGenerator<Entry> {
  const isAlone = urls.length === 1 && files.length === 0;
  yield* urls.map((url, index) => ({ url, label: isAlone ? "" : `argument ${index + 1}: ` }));
  for (const [index, file] of files.entries()) {
    const prefix = files.length > 1 ? `file ${index + 1}, ` : "";
    try {
      for await (const { url, line } of readUrlList(file === "-" ? process.stdin : createReadStream(file))) {
        yield { url, line, label: `${prefix}line ${line}: ` };
      }
    } catch (error) {
      const name = file.includes("://") ? "the list: --file takes a path, not a URL" : file;
      throw new UsageError(`Cannot read ${name} (${(error as NodeJS.ErrnoException).code}).`);
    }
  }
}

function describe(result: Result): string {
  if (!result.ok) return describeRefusal(result, process.stdout);
  return "host" in result ? describeAllowed(result) : `${paint("green", "allowed", process.stdout)} by the floor`;
}

export async function runCheck(gate: Gate, urls: readonly string[], options: CheckOptions): Promise<number> {
  const files = options.file ?? (urls.length === 0 && !process.stdin.isTTY ? ["-"] : []);
  const judge = async (url: string): Promise<Result> =>
    options.floor ? ((await gate.floor(url, "floor")) ?? { ok: true }) : gate.check(url, "check");
  let checked = 0;
  let refused = 0;
  const progress = new Progress(() => `${checked} checked, ${refused} refused`);

  async function report({ line, label }: Entry, result: Result): Promise<void> {
    checked++;
    if (!result.ok) refused++;
    if (process.stdout.isTTY) progress.clear();
    await print(`${options.json ? JSON.stringify({ ...result, line }) : label + describe(result)}\n`);
  }

  // Each report waits for the one before it, which keeps the input's order while the checks overlap.
  const reports: Promise<void>[] = [];
  try {
    for await (const entry of readEntries(urls, files)) {
      const ready = Promise.all([judge(entry.url), reports.at(-1)]);
      reports.push(ready.then(([result]) => report(entry, result)));
      if (reports.length >= CONCURRENCY) await reports.shift();
    }
  } finally {
    await reports.at(-1);
    progress.stop();
  }
  if (checked === 0)
    throw new UsageError("No URL to check. Give URLs as arguments, with --file, or on standard input.");
  if (checked > 1 && process.stderr.isTTY) process.stderr.write(`${checked} checked, ${refused} refused\n`);
  return refused > 0 ? EXIT.refused : EXIT.allowed;
}
