import type { Command } from "commander";
import { examples, type Finish } from "../../flags/declare.js";
import { policyFlagsOf } from "../../flags/policy.js";
import { withReaderOptions } from "../../flags/reader.js";
import type { McpOptions } from "./mcp.js";

export function declareMcp(program: Command, finish: Finish): void {
  withReaderOptions(program.command("mcp"))
    .description("serve the fetch and check_url tools to an MCP client on standard input and output")
    .option("--ignore-robots-txt", "do not ask a site's robots.txt")
    .option("--proxy-url <url>", "the same as --upstream-proxy")
    .addHelpText("after", examples("samehost mcp", "samehost mcp --allow-private localhost:3000"))
    .action(async (options: McpOptions, command: Command) => {
      finish(await (await import("./mcp.js")).runMcp(policyFlagsOf(command), options));
    });
}
