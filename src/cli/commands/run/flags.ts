import type { Command } from "commander";
import { examples, type Finish } from "../../flags/declare.js";
import { policyFlagsOf } from "../../flags/policy.js";
import type { RunOptions } from "./run.js";

export function declareRun(program: Command, finish: Finish): void {
  program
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
      finish(await (await import("./run.js")).runCommand(policyFlagsOf(command), [name, ...args], options));
    });
}
