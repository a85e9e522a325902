import { createReadStream } from "node:fs";
import { extname } from "node:path";
import { decodeText } from "../../../config/encoding.js";
import { within } from "../../../core/validate.js";
import type { Gate } from "../../../gate/gate.js";
import { printable, printableJson } from "../../../support/printable.js";
import { UsageError } from "../../../support/usage-error.js";
import { languageNamed, languageOfShebang, readLanguage } from "../../../tools/scan/language.js";
import { MAX_SCRIPT_LENGTH } from "../../../tools/scan/limits.js";
import { type Finding, scanScript, TOO_LONG } from "../../../tools/scan/scan.js";
import { EXIT } from "../../output/exit.js";
import { Progress } from "../../output/progress.js";
import { reportError } from "../../output/report-error.js";
import { describeRefusal, print } from "../../output/terminal.js";

export interface ScanOptions {
  readonly language?: string;
  readonly floor?: boolean;
  readonly json?: boolean;
}

/** No character takes more than three bytes for each of its code units. */
const MAX_BYTES = MAX_SCRIPT_LENGTH * 3;

/** The text of a file, or undefined if it is too long to be worth reading to its end. */
async function readScript(file: string): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of file === "-" ? process.stdin : createReadStream(file)) {
      size += chunk.length;
      if (size > MAX_BYTES) return undefined;
      chunks.push(chunk);
    }
  } catch (error) {
    if (file.includes("://")) throw new UsageError("scan takes files. To judge a URL, use samehost check.");
    const { code } = error as NodeJS.ErrnoException;
    throw new UsageError(`Cannot read ${file} (${code === "EISDIR" ? "it is a folder; name its files" : code}).`);
  }
  const text = decodeText(Buffer.concat(chunks));
  // To a shell, a file whose lines end in a lone CR is one line, and its first comment would hide all the rest.
  return text.includes("\n") ? text : text.replaceAll("\r", "\n");
}

function describe(file: string, { line, column, ...reason }: Finding): string {
  const place = `${file === "-" ? "<stdin>" : printable(file).replaceAll("\n", "\ufffd")}:${line}:${column}`;
  return `${place}: ${describeRefusal(reason, process.stdout)}`;
}

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

export async function runScan(gate: Gate, files: readonly string[], options: ScanOptions): Promise<number> {
  const given = within("--language", () => readLanguage(options.language));
  let scanned = 0;
  let found = 0;
  let hasUnread = false;
  const summary = () => `${counted(scanned, "file")} scanned, ${counted(found, "finding")}`;
  const progress = new Progress(summary);

  async function scanFile(file: string): Promise<Finding[]> {
    const script = await readScript(file);
    scanned++;
    if (script === undefined) return [TOO_LONG];
    const language = given ?? languageOfShebang(script) ?? languageNamed(extname(file).slice(1));
    return scanScript(gate, script, { language, floor: options.floor === true, door: "scan" });
  }

  for (const file of files) {
    const findings = await scanFile(file).catch((error: unknown) => {
      progress.clear();
      reportError(error);
      hasUnread = true;
      return [];
    });
    found += findings.length;
    if (findings.length > 0) progress.clear();
    for (const finding of findings) {
      await print(`${options.json ? printableJson({ file, ...finding }) : describe(file, finding)}\n`);
    }
  }
  progress.stop();
  if (process.stderr.isTTY) process.stderr.write(`${summary()}\n`);
  return hasUnread ? EXIT.usage : found > 0 ? EXIT.refused : EXIT.allowed;
}
