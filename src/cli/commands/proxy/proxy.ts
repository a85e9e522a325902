// The proxy as a service: its log, its admin port and its signals.
import { setTimeout as sleep } from "node:timers/promises";
import { loadConfig } from "../../../config/load.js";
import { accessOf } from "../../../config/proxy/clients.js";
import type { FlagValues } from "../../../config/settings.js";
import { ConfigError } from "../../../core/errors.js";
import { within } from "../../../core/validate.js";
import { openAdmin } from "../../../doors/proxy/admin/admin.js";
import type { Metrics } from "../../../doors/proxy/admin/metrics.js";
import type { Access } from "../../../doors/proxy/admission/access.js";
import type { ProxyEvent } from "../../../doors/proxy/events.js";
import { type ListenAddress, readListenAddress, urlOf } from "../../../doors/proxy/inbound/listen.js";
import { DEFAULT_LIMITS } from "../../../doors/proxy/limits.js";
import { type OpenProxy, openProxy } from "../../../doors/proxy/open.js";
import { EXIT } from "../../output/exit.js";
import type { ProxyCommandOptions } from "./flags.js";
import { JsonLog } from "./log.js";

/** How long the last log lines may wait for their reader. */
const EXIT_WITHIN_MS = 2000;

function readListenFlag(flag: string, text: string): Required<ListenAddress> {
  return within(flag, () => {
    const [, bracketedHost, host, port] = /^(?:\[(.+)\]:|([^:]+):)?([0-9]+)$/.exec(text) ?? [];
    if (port === undefined) throw new ConfigError("must be HOST:PORT, such as 127.0.0.1:3128 or [::]:3128.");
    return readListenAddress({ host: bracketedHost ?? host, port: Number(port) });
  });
}

/** Settings that are valid, but do not do what their author probably expects. */
function warningsOf({ gate, clients, allowAnonymous }: Access, { reportOnly }: ProxyCommandOptions): string[] {
  const gates = [gate, ...Array.from(clients?.values() ?? [], (client) => client.gate)];
  const isIdle = reportOnly && gates.every(({ policy }) => policy.only === undefined);
  const isShut = clients?.size === 0 && !allowAnonymous;
  return [
    ...(isIdle ? ["--report-only has no effect without an `only` list. Every other check still refuses."] : []),
    ...(isShut ? ["`clients` is empty, so every request is refused."] : []),
  ];
}

/** Resolves after a stop signal, when the proxy has closed. SIGINT, or a second signal, does not wait. */
function untilStopped(proxy: OpenProxy, options: ProxyCommandOptions, onStop: () => void): Promise<void> {
  return new Promise((resolve) => {
    let isStopping = false;
    async function stop(signal: NodeJS.Signals): Promise<void> {
      const isGraceful = signal === "SIGTERM" && !isStopping;
      if (!isStopping) onStop();
      isStopping = true;
      proxy.shedClients();
      if (isGraceful) await sleep(options.drainDelayMs, undefined, { ref: false });
      await proxy.close({ graceMs: isGraceful ? options.drainTimeoutMs : 0 });
      resolve();
    }
    process.on("SIGTERM", stop).on("SIGINT", stop);
  });
}

function reloadOnHangUp(reload: () => Promise<void>, log: JsonLog, metrics: Metrics | undefined): void {
  async function reloadOnce(): Promise<void> {
    try {
      await reload();
      metrics?.countReload("ok");
      log.write({ event: "reload", outcome: "ok" });
    } catch (error) {
      const reason = error instanceof ConfigError ? error.message : "An internal error occurred.";
      metrics?.countReload("failed");
      log.write({ event: "reload", outcome: "failed", message: `${reason} The old policy stays in force.` });
    }
  }
  // In turn, so that the last file read is the one that stays.
  let latest = Promise.resolve();
  process.on("SIGHUP", () => {
    latest = latest.then(reloadOnce);
  });
}

export async function runProxy(flags: FlagValues, options: ProxyCommandOptions): Promise<number> {
  const address = readListenFlag("--listen", options.listen);
  const adminAddress = options.adminListen !== undefined && readListenFlag("--admin-listen", options.adminListen);
  const loadAccess = (): Access => accessOf(loadConfig(flags), options.allowAnonymous);
  const access = loadAccess();

  // Other commands stop when their reader goes. This one has clients to serve.
  process.stdout.removeAllListeners("error");
  process.stderr.on("error", () => {});
  const log = new JsonLog(process.stdout);
  const warn = (loaded: Access): void => {
    for (const message of warningsOf(loaded, options)) log.write({ event: "warning", message });
  };

  let isReady = false;
  let connections = (): number => 0;
  const readings = { connections: () => connections(), droppedLogLines: () => log.dropped };
  const metrics = adminAddress
    ? new (await import("../../../doors/proxy/admin/metrics.js")).Metrics(readings)
    : undefined;
  const admin = adminAddress && metrics ? await openAdmin(adminAddress, metrics, () => isReady) : undefined;
  try {
    const proxy = await openProxy(access.gate, {
      ...address,
      ...access,
      reportOnly: options.reportOnly,
      limits: Object.fromEntries(Object.entries(options).filter(([name]) => name in DEFAULT_LIMITS)),
      alsoListening: admin && [admin.address],
      onEvent(event: ProxyEvent) {
        log.write(event);
        metrics?.count(event);
      },
    });
    const reload = async (): Promise<void> => {
      const loaded = loadAccess();
      await proxy.reload(loaded);
      warn(loaded);
    };
    reloadOnHangUp(reload, log, metrics);
    const stopped = untilStopped(proxy, options, () => {
      isReady = false;
      log.write({ event: "draining", connections: proxy.connections });
    });
    isReady = true;
    connections = () => proxy.connections;
    log.write({ event: "listening", url: proxy.url, adminUrl: admin && urlOf(admin.address), pid: process.pid });
    warn(access);
    await stopped;
  } finally {
    admin?.close();
  }
  log.write({ event: "stopped" });
  setTimeout(() => process.exit(), EXIT_WITHIN_MS).unref();
  return EXIT.allowed;
}
