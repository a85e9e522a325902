import type { Command } from "commander";
import { examples, type Finish } from "../../flags/declare.js";
import { policyFlagsOf } from "../../flags/policy.js";

export function declareDoctor(program: Command, finish: Finish): void {
  program
    .command("doctor")
    .description(
      "try what run needs on this machine, and say how to mend what fails; exits with 1 if run cannot isolate",
    )
    .option("--json", "print the findings as one JSON object")
    .addHelpText("after", examples("samehost doctor", "samehost doctor --config policy.yaml --json"))
    .action(async ({ json }: { json?: boolean }, command: Command) => {
      finish(await (await import("./doctor.js")).runDoctor(policyFlagsOf(command), json === true));
    });
}
