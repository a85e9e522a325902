import { type Command, Option } from "commander";
import { type FlagValues, POLICY_FLAGS } from "../../config/flags.js";

export const collect = (value: string, earlier: readonly string[] = []): string[] => [...earlier, value];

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
  return command;
}

export function policyFlagsOf(command: Command): FlagValues {
  const options = command.options.filter(({ long }) => POLICY_FLAGS.some(({ flag }) => flag === long));
  return Object.fromEntries(options.map((option) => [option.name(), command.getOptionValue(option.attributeName())]));
}
