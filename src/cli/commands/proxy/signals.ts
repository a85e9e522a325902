import { finished, type Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { ProxySettings } from "../../../config/proxy/settings.js";
import type { OpenProxy } from "../../../doors/proxy/open.js";

/** Resolves after a stop signal, when the proxy has closed. SIGINT, a second signal or the end of `lifeline` does not wait. */
export function untilStopped(
  proxy: OpenProxy,
  settings: ProxySettings,
  lifeline: Readable | undefined,
  onStop: () => void,
): Promise<void> {
  return new Promise((resolve) => {
    let isStopping = false;
    async function stop(signal: NodeJS.Signals): Promise<void> {
      const isGraceful = signal === "SIGTERM" && !isStopping;
      if (!isStopping) onStop();
      isStopping = true;
      proxy.shedClients();
      if (isGraceful) await sleep(settings.drainDelayMs, undefined, { ref: false });
      await proxy.close({ graceMs: isGraceful ? settings.drainTimeoutMs : 0 });
      // If anything still holds up the exit, the next signal ends the process.
      process.off("SIGTERM", stop).off("SIGINT", stop);
      lifeline?.destroy();
      resolve();
    }
    process.on("SIGTERM", stop).on("SIGINT", stop);
    if (lifeline) finished(lifeline.resume(), () => void stop("SIGINT"));
  });
}

/**
 * Catches SIGHUP from now on, since it would end a proxy that is still starting. Reloads begin once the function that
 * this gives is told how. They run one at a time, so that the last file read is the one that stays, and signals during
 * one ask for one more.
 */
export function catchHangUps(): (reload: () => Promise<void>) => void {
  let begin: (reload: () => Promise<void>) => void = () => {};
  const begun = new Promise<() => Promise<void>>((resolve) => {
    begin = resolve;
  });
  let latest = Promise.resolve();
  let isQueued = false;
  process.on("SIGHUP", () => {
    if (isQueued) return;
    isQueued = true;
    latest = latest.then(async () => {
      const reload = await begun;
      isQueued = false;
      return reload();
    });
  });
  return begin;
}
