import { type Command, Option } from "commander";
import { type FlagValues, POLICY_FLAGS } from "../../config/settings.js";
import { UsageError } from "../../support/usage-error.js";

export const collect = (value: string, earlier: readonly string[] = []): string[] => [...earlier, value];

/** An empty shell variable leaves a flag without its value, and commander would take the next flag in its place. */
function rejectFlagAsValue(option: Option): void {
  const parse = option.parseArg?.bind(option) ?? ((value: string): unknown => value);
  option.argParser((value: string, earlier: unknown) => {
    if (/^-(?:-|[a-z]$)/i.test(value) && !process.argv.includes(`${option.long}=${value}`)) {
      throw new UsageError(`${option.long} needs a value, but a flag follows it. Is a shell variable empty?`);
    }
    return parse(value, earlier);
  });
}

/** Adds the flags that every command takes. Call it last, so that they close the help. */
export function withPolicyOptions(command: Command): Command {
  for (const { flag, value, help } of POLICY_FLAGS) {
    const option = new Option(value ? `${flag} <${value}>` : flag, help).helpGroup(
      "Policy (repeat a flag for a list):",
    );
    // Commander would take --no-proxy for the opposite of a --proxy.
    option.negate = false;
    command.addOption(value ? option.argParser(collect) : option);
  }
  for (const option of command.options) if (option.required) rejectFlagAsValue(option);
  return command;
}

export function policyFlagsOf(command: Command): FlagValues {
  const options = command.options.filter(({ long }) => POLICY_FLAGS.some(({ flag }) => flag === long));
  return Object.fromEntries(options.map((option) => [option.name(), command.getOptionValue(option.attributeName())]));
}
