import type { Command } from "commander";
import { toNumber } from "../../../config/layers.js";
import { LONGEST_TIMER_MS, readInteger, within } from "../../../core/validate.js";
import { DEFAULT_LIMITS, type ProxyLimits } from "../../../doors/proxy/limits.js";
import { examples, type Finish } from "../../flags/declare.js";
import { policyFlagsOf } from "../../flags/policy.js";

export interface ProxyCommandOptions extends ProxyLimits {
  readonly listen: string;
  readonly adminListen?: string;
  readonly allowAnonymous?: boolean;
  readonly reportOnly?: boolean;
  readonly drainDelayMs: number;
  readonly drainTimeoutMs: number;
}

const NUMBERS: readonly [flag: string, help: string, least: number, standard: number][] = [
  ["--max-connections", "client connections open at once", 1, DEFAULT_LIMITS.maxConnections],
  ["--max-header-bytes", "size of a request's or a response's head", 1, DEFAULT_LIMITS.maxHeaderBytes],
  ["--headers-timeout-ms", "time for a client to send a request's head", 1, DEFAULT_LIMITS.headersTimeoutMs],
  ["--connect-timeout-ms", "time to connect to a destination", 1, DEFAULT_LIMITS.connectTimeoutMs],
  ["--idle-timeout-ms", "time that a tunnel or request may pass no byte", 1, DEFAULT_LIMITS.idleTimeoutMs],
  ["--drain-delay-ms", "after SIGTERM, time to go on accepting while /healthz fails", 0, 0],
  ["--drain-timeout-ms", "after that, time for open connections to end", 0, 25_000],
];

function withProxyOptions(command: Command): Command {
  command
    .option("--listen <host:port>", "where to listen; port 0 picks a free one", "127.0.0.1:3128")
    .option("--admin-listen <host:port>", "where to serve /healthz and /metrics")
    .option("--allow-anonymous", "serve requests without credentials, even off loopback or beside named clients")
    .option("--report-only", "log what --only would refuse, and let it through")
    .optionsGroup("Limits:");
  for (const [flag, help, least, standard] of NUMBERS) {
    const read = (text: string): number => within(flag, () => readInteger(toNumber(text), least, LONGEST_TIMER_MS));
    command.option(`${flag} <n>`, help, read, standard);
  }
  return command.optionsGroup("Options:");
}

export function declareProxy(program: Command, finish: Finish): void {
  withProxyOptions(program.command("proxy"))
    .description("run an HTTP proxy that connects only where the policy allows")
    .addHelpText("after", examples("samehost proxy", "samehost proxy --listen 0.0.0.0:3128 --config proxy.yaml"))
    .action(async (options: ProxyCommandOptions, command: Command) => {
      finish(await (await import("./proxy.js")).runProxy(policyFlagsOf(command), options));
    });
}
