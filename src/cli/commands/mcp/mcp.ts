import { finished } from "node:stream/promises";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { FlagValues } from "../../../config/flags.js";
import { loadGate } from "../../../config/load.js";
import { readUpstreamProxy } from "../../../core/policy/upstream.js";
import { within } from "../../../core/validate.js";
import { guardOf } from "../../../guard.js";
import { UsageError } from "../../../support/usage-error.js";
import { createMcpServer } from "../../../tools/mcp/index.js";
import { type ReaderFlags, readReaderFlags } from "../../flags/reader.js";
import { EXIT } from "../../output/exit.js";

export interface McpOptions extends ReaderFlags {
  readonly ignoreRobotsTxt?: boolean;
  readonly proxyUrl?: string;
}

/** `--proxy-url` is the reference fetch server's name for `--upstream-proxy`. */
function withProxyUrl(flags: FlagValues, proxyUrl: string | undefined): FlagValues {
  if (proxyUrl === undefined) return flags;
  if (flags["upstream-proxy"]) throw new UsageError("Give --proxy-url or --upstream-proxy, not both.");
  within("--proxy-url", () => readUpstreamProxy(proxyUrl, {}));
  return { ...flags, "upstream-proxy": [proxyUrl] };
}

/** Serves until the client closes standard input. */
export async function runMcp(flags: FlagValues, options: McpOptions): Promise<number> {
  const guard = guardOf(loadGate(withProxyUrl(flags, options.proxyUrl), { longLived: true }));
  const settings = { ...readReaderFlags(options), guard, ignoreRobotsTxt: options.ignoreRobotsTxt };
  if (process.stdin.isTTY) process.stderr.write("Waiting for an MCP client on standard input. Ctrl+D ends it.\n");
  const connection = serveStdio(() => createMcpServer(settings));
  await finished(process.stdin, { writable: false }).catch(() => {});
  await connection.close();
  await guard.close();
  return EXIT.allowed;
}
