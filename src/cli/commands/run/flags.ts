import { type Command, InvalidArgumentError, Option } from "commander";
import { parsePort } from "../../../core/url/text.js";
import type { PublishedPort } from "../../../doors/run/localhost.js";
import { examples, type Finish } from "../../flags/declare.js";
import { collect, policyFlagsOf } from "../../flags/policy.js";
import type { RunOptions } from "./run.js";

function collectPorts(text: string, earlier: readonly PublishedPort[] = []): PublishedPort[] {
  const ports = text.split(":").map(parsePort);
  const [outer, inner] = [ports[0], ports.at(-1)];
  if (ports.length > 2 || outer === undefined || inner === undefined) {
    throw new InvalidArgumentError("Give a port, or the machine's and the command's, as in 8080:3000.");
  }
  return [...earlier, { outer, inner }];
}

const needsIsolation = (flags: string, help: string): Option => new Option(flags, help).conflicts("isolate");

export function declareRun(program: Command, finish: Finish): void {
  program
    .command("run")
    .description("run any program, with every connection that it makes judged by the policy")
    .usage("[options] -- <command> [argument...]")
    .argument("<command>", "the program; its exit status becomes ours")
    .argument("[argument...]", "its arguments, which samehost does not read")
    .passThroughOptions()
    .addOption(
      needsIsolation(
        "--publish <[outer:]inner>",
        "make a port of the command's reachable on this machine's localhost",
      ).argParser(collectPorts),
    )
    .addOption(
      needsIsolation("--hide-sockets", "put this machine's Unix sockets, such as Docker's, out of the command's reach"),
    )
    .addOption(
      needsIsolation(
        "--allow-socket <path>",
        "with --hide-sockets, leave this socket, or those in this folder",
      ).argParser(collect),
    )
    .option("--learn <file>", "add the hosts that the command used to a list file for --only-file")
    .option("--report-only", "report what --only would refuse, and let it through")
    .option("--log <file>", "append each decision to a file, as a line of JSON")
    .option("--quiet", "do not report refusals on standard error")
    .option("--no-capture", "give a network only to programs that use the proxy variables")
    .option("--no-isolate", "only set the proxy variables; a program that ignores them is not guarded")
    .addHelpText(
      "after",
      examples(
        "samehost run -- python3 agent.py",
        "samehost run --allow-private localhost:5432 --publish 3000 -- npm run dev",
        "samehost run --learn hosts.txt -- npm test",
        "samehost run --only-file hosts.txt -- npm test",
      ),
    )
    .action(async (name: string, args: string[], options: RunOptions, command: Command) => {
      finish(await (await import("./run.js")).runCommand(policyFlagsOf(command), [name, ...args], options));
    });
}
