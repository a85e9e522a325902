// The commands and their help. Each one's code is loaded only when it runs.

import { Command, CommanderError, Option } from "commander";
import { loadGate } from "../config/load.js";
import { printable } from "../support/printable.js";
import { packageVersion } from "../support/version.js";
import type { CheckOptions } from "./commands/check/check.js";
import type { ExplainOptions } from "./commands/explain/explain.js";
import type { FetchOptions } from "./commands/fetch/fetch.js";
import type { McpOptions } from "./commands/mcp/mcp.js";
import { type ProxyCommandOptions, withProxyOptions } from "./commands/proxy/flags.js";
import type { RunOptions } from "./commands/run/run.js";
import type { ScanOptions } from "./commands/scan/scan.js";
import { collect, policyFlagsOf, withPolicyOptions } from "./flags/policy.js";
import { withReaderOptions } from "./flags/reader.js";
import { EXIT } from "./output/exit.js";

const EPILOGUE = `
Exit status: 0 allowed, 1 refused, 2 bad usage or configuration, 3 the request failed.
A rule is example.com, *.example.com, localhost:3000, 10.1.2.3 or 10.1.0.0/16.
Each policy flag is also a variable: --allow-private is SAMEHOST_ALLOW_PRIVATE.`;

const FLOOR_HELP = "refuse only what is always blocked, and allow other private hosts";

const examples = (...lines: string[]): string => `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;

/** Commander repeats an argument that it does not know, and that may be a URL. */
function withoutArguments(message: string): string {
  return printable(message.replace(/(unknown (?:command|option)) '(?![\w-]*'(?:\n|$)).*/s, "$1\n"));
}

export async function runProgram(argv: readonly string[]): Promise<number> {
  let status: number = EXIT.allowed;
  const program = new Command("samehost")
    .description("Keeps an agent's requests away from its own machine, its private network and cloud credentials.")
    .version(packageVersion())
    .addHelpText("afterAll", EPILOGUE)
    .showHelpAfterError("Add --help for usage.")
    .configureOutput({ outputError: (message, write) => write(withoutArguments(message)) })
    .exitOverride();

  program
    .command("check")
    .description("judge URLs without connecting to them")
    .argument("[url...]", "the URLs; without any, a list is read from standard input")
    .option("--file <path>", "read a list with one URL on each line; - is standard input", collect)
    .option("--floor", FLOOR_HELP)
    .option("--json", "print one JSON verdict a line, in input order")
    .addHelpText("after", examples("samehost check https://example.com/", "samehost check --json --file urls.txt"))
    .action(async (urls: string[], options: CheckOptions, command: Command) => {
      status = await (await import("./commands/check/check.js")).runCheck(
        loadGate(policyFlagsOf(command)),
        urls,
        options,
      );
    });

  program
    .command("explain")
    .description("show the host that each kind of client reads from a URL, the verdicts and the fix")
    .argument("<url>", "the URL; nothing connects to it")
    .option("--json", "print one JSON object")
    .addHelpText("after", examples("samehost explain http://010.0.0.8/"))
    .action(async (url: string, options: ExplainOptions, command: Command) => {
      status = await (await import("./commands/explain/explain.js")).runExplain(
        loadGate(policyFlagsOf(command)),
        url,
        options,
      );
    });

  withReaderOptions(program.command("fetch"))
    .description("read a page as Markdown, through the guard")
    .argument("<url>", "the URL")
    .option("--raw", "print the body as it is")
    .addOption(new Option("--json", "print the title, final URL and content as JSON").conflicts("raw"))
    .addHelpText(
      "after",
      examples(
        "samehost fetch https://example.com/",
        "samehost fetch --raw --allow-private localhost:3000 http://localhost:3000/",
      ),
    )
    .action(async (url: string, options: FetchOptions, command: Command) => {
      status = await (await import("./commands/fetch/fetch.js")).runFetch(
        loadGate(policyFlagsOf(command)),
        url,
        options,
      );
    });

  withProxyOptions(program.command("proxy"))
    .description("run an HTTP proxy that connects only where the policy allows")
    .addHelpText("after", examples("samehost proxy", "samehost proxy --listen 0.0.0.0:3128 --config proxy.yaml"))
    .action(async (options: ProxyCommandOptions, command: Command) => {
      status = await (await import("./commands/proxy/proxy.js")).runProxy(policyFlagsOf(command), options);
    });

  program
    .enablePositionalOptions()
    .command("run")
    .description("run a command whose only way to the network is a private proxy")
    .usage("[options] -- <command> [argument...]")
    .argument("<command>", "the program; its exit status becomes ours")
    .argument("[argument...]", "its arguments, which samehost does not read")
    .passThroughOptions()
    .option("--no-isolate", "only set the proxy variables; a program that ignores them is not guarded")
    .option("--quiet", "do not report refusals on standard error")
    .addHelpText("after", examples("samehost run --only pypi.org --only files.pythonhosted.org -- pip install httpx"))
    .action(async (name: string, args: string[], options: RunOptions, command: Command) => {
      status = await (await import("./commands/run/run.js")).runCommand(
        policyFlagsOf(command),
        [name, ...args],
        options,
      );
    });

  program
    .command("scan")
    .description("judge the URLs written in scripts, without running them")
    .argument("<file...>", "JavaScript, TypeScript, Python or shell; - is standard input")
    .option("--language <name>", "javascript, typescript, python or shell (default: by #! line or extension)")
    .option("--floor", FLOOR_HELP)
    .option("--json", "print one JSON finding a line")
    .addHelpText("after", examples("samehost scan --floor deploy.sh crawl.py"))
    .action(async (files: string[], options: ScanOptions, command: Command) => {
      status = await (await import("./commands/scan/scan.js")).runScan(
        loadGate(policyFlagsOf(command)),
        files,
        options,
      );
    });

  // The hook reads its own flags, because bin.cts starts it without this parser.
  program
    .command("hook")
    .description("judge an agent's tool call, given as JSON on standard input; exit 2 blocks it")
    .option("--floor", FLOOR_HELP)
    .option("--deadline <ms>", "block the call if the check takes longer (default 8000)")
    .addHelpText("after", examples("samehost hook --allow-private localhost:3000 < call.json"))
    .action(async () => (await import("./commands/hook/hook.js")).runHook(argv.slice(argv.indexOf("hook") + 1)));

  withReaderOptions(program.command("mcp"))
    .description("serve the fetch and check_url tools to an MCP client on standard input and output")
    .option("--ignore-robots-txt", "do not ask a site's robots.txt")
    .option("--proxy-url <url>", "the same as --upstream-proxy")
    .addHelpText("after", examples("samehost mcp", "samehost mcp --allow-private localhost:3000"))
    .action(async (options: McpOptions, command: Command) => {
      status = await (await import("./commands/mcp/mcp.js")).runMcp(policyFlagsOf(command), options);
    });

  for (const command of program.commands) withPolicyOptions(command);
  try {
    await program.parseAsync(argv, { from: "user" });
    return status;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? EXIT.allowed : EXIT.usage;
  }
}
