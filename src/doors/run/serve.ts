// The command's ways in and out: the proxy, capture and published ports.
import type { Policy } from "../../core/policy/policy.js";
import type { Gate } from "../../gate/gate.js";
import { decisionEvent } from "../proxy/events.js";
import { openProxy } from "../proxy/open.js";
import { MADE_UP_RANGE } from "./capture/address-book.js";
import { Capture } from "./capture/capture.js";
import type { Captured } from "./command/environment.js";
import { HostsFile } from "./hosts-file.js";
import { LastBytes } from "./last-bytes.js";
import { insideConnector, portsMissedOutside, publish } from "./localhost.js";
import type { Sandbox } from "./sandbox/sandbox.js";
import type { RunSettings } from "./settings.js";

export interface Network {
  readonly proxyUrl: string;
  readonly captured: Captured | undefined;
  /** Reports the machine's local servers that the command tried in vain. Until it fails, that may be only a probe. */
  explainFailure(): Promise<void>;
  /** Waits until what the command has sent is passed on. */
  drain(): Promise<void>;
  close(): Promise<void>;
}

function capturedUnder({ allowPrivate, only, deny, proxyResolves }: Policy): Captured {
  // Clients skip the proxy for the subdomains of localhost too, and never look them up. Only the proxy can see those names.
  const lists = [allowPrivate.rules, only, deny].flatMap((rules) => rules?.lists ?? []);
  const needsNames = lists.some(({ index }) => index.hasLocalhostSubdomains);
  return {
    direct: [...(needsNames ? [] : ["localhost"]), "127.0.0.1", "::1"],
    madeUpRange: proxyResolves ? MADE_UP_RANGE : undefined,
  };
}

export async function serve(gate: Gate, sandbox: Sandbox | undefined, settings: RunSettings): Promise<Network> {
  const { reportOnly, onEvent, onNotice, published } = settings;
  const hosts = new HostsFile();
  const place = sandbox
    ? { listener: sandbox.listeners.proxy, connectInside: insideConnector(sandbox, hosts) }
    : { host: "127.0.0.1", port: 0 };
  const proxy = await openProxy(gate, { ...place, door: "run", reportOnly, onEvent });
  const capture = sandbox?.routing && new Capture(gate, sandbox, sandbox.routing, hosts, settings);
  const lastBytes = new LastBytes();
  for (const listener of sandbox ? [sandbox.listeners.proxy, ...sandbox.listeners.tcp] : [])
    listener.on("connection", lastBytes.watch);
  let unpublish: (() => void) | undefined;
  const network: Network = {
    proxyUrl: proxy.url,
    captured: capture && capturedUnder(gate.policy),
    async explainFailure() {
      for (const port of sandbox ? await portsMissedOutside(sandbox, published) : []) {
        const judgement = await gate.judgeEndpoint({ host: "localhost", port }, { reportOnly });
        if (!judgement.ok) gate.report(judgement, "run", (decision) => onEvent?.(decisionEvent({}, decision)));
      }
    },
    async drain() {
      if (!(await lastBytes.deliver())) onNotice("some of what the command sent before it ended was not delivered.");
    },
    async close() {
      unpublish?.();
      capture?.close();
      await proxy.close();
    },
  };
  try {
    await capture?.start();
    unpublish = sandbox && (await publish(sandbox, published, lastBytes.watch));
    return network;
  } catch (error) {
    await network.close();
    throw error;
  }
}
