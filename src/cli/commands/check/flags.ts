import { type Command, Option } from "commander";
import { examples, type Finish, FLOOR_HELP } from "../../flags/declare.js";
import { collect, policyFlagsOf } from "../../flags/policy.js";
import type { CheckOptions } from "./check.js";

export function declareCheck(program: Command, finish: Finish): void {
  program
    .command("check")
    .description("judge URLs without connecting to them")
    .argument("[url...]", "the URLs; without any, a list is read from standard input")
    .option("--file <path>", "read a list with one URL on each line; - is standard input", collect)
    .option("--floor", FLOOR_HELP)
    .option("--json", "print one JSON verdict a line, in input order")
    .addOption(
      new Option("--jsonl", "answer JSON requests {id, url, floor} on standard input until it closes").conflicts(
        "file",
      ),
    )
    .option("--client <name>", "judge as the proxy would for this client of the config file")
    .addHelpText("after", examples("samehost check https://example.com/", "samehost check --json --file urls.txt"))
    .action(async (urls: string[], options: CheckOptions, command: Command) => {
      finish(await (await import("./check.js")).checkAsConfigured(policyFlagsOf(command), urls, options));
    });
}
