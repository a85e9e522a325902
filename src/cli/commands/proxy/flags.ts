import { type Command, Option } from "commander";
import type { ProxyFlags } from "../../../config/proxy/listener.js";
import { flagOf, PROXY_KEYS, PROXY_SETTINGS } from "../../../config/proxy/settings.js";
import { examples, type Finish } from "../../flags/declare.js";
import { policyFlagsOf } from "../../flags/policy.js";

const EXAMPLES = examples(
  "samehost proxy",
  "samehost proxy --listen 0.0.0.0:3128 --config proxy.yaml",
  "samehost proxy --check --config proxy.yaml",
);

export function declareProxy(program: Command, finish: Finish): void {
  const command = program
    .command("proxy")
    .description("run an HTTP proxy that connects only where the policy allows")
    .option("--check", "load the policy, clients, secrets and certificates, then exit without listening")
    .option("--until-stdin-closes", "stop at once when standard input ends, so as not to outlive a parent process")
    .addHelpText("after", EXAMPLES)
    .action(async ({ check, untilStdinCloses, ...flags }: ProxyFlags & { check?: true; untilStdinCloses?: true }) => {
      const { checkProxyConfig, runProxy } = await import("./proxy.js");
      const policy = policyFlagsOf(command);
      finish(await (check ? checkProxyConfig(policy, flags) : runProxy(policy, flags, untilStdinCloses === true)));
    });
  for (const key of PROXY_KEYS) {
    const { value, help, standard } = PROXY_SETTINGS[key];
    // Commander is not told the default, which would then override the config file.
    const text = value && standard !== undefined ? `${help} (default ${standard})` : help;
    const option = new Option(value ? `${flagOf(key)} <${value}>` : flagOf(key), text);
    command.addOption(value === "n" ? option.helpGroup("Limits:") : option);
  }
}
