// What `fetch` and `mcp` have in common.
import type { Command } from "commander";
import { toNumber } from "../../config/layers.js";
import { type Limits, readLimits } from "../../tools/reader/limits.js";
import { readUserAgent } from "../../tools/reader/user-agent.js";

export interface ReaderFlags {
  readonly userAgent?: string;
  readonly maxBytes?: number;
  readonly timeoutMs?: number;
}

export function withReaderOptions(command: Command): Command {
  return command
    .option("--user-agent <text>", "the User-Agent header to send")
    .option("--max-bytes <n>", "the largest body, after decompression (default 10485760)", toNumber)
    .option("--timeout-ms <ms>", "the time for a whole page (default 30000)", toNumber);
}

export function readReaderFlags(flags: ReaderFlags): Limits & { userAgent: string | undefined } {
  return {
    ...readLimits(flags, { maxBytes: "--max-bytes", timeoutMs: "--timeout-ms" }),
    userAgent: readUserAgent(flags.userAgent, "--user-agent"),
  };
}
