// Loaded now, because an import that fails for want of file descriptors stays failed.
import "../../gate/dns/system-lookup.js";
import { type AddressInfo, createServer, type Server } from "node:net";
import { ConfigError } from "../../core/errors.js";
import { bracketed } from "../../core/url/host.js";
import { LONGEST_TIMER_MS, readInteger, within } from "../../core/validate.js";
import type { Gate } from "../../gate/gate.js";
import type { Access } from "./admission/access.js";
import { Admission, type AdmissionOptions } from "./admission/admission.js";
import type { OwnListeners } from "./admission/own-listeners.js";
import { isLoopback, type ListenAddress, listen, readListenAddress, urlOf } from "./inbound/listen.js";
import { type ProxyLimits, readLimits } from "./limits.js";
import { Service } from "./service.js";

export interface RunningProxy {
  /** What to give a client as its proxy, such as `http://127.0.0.1:41234`. */
  readonly url: string;
  readonly host: string;
  readonly port: number;
  /** Stops listening and ends every connection: at once, or after up to `graceMs` for those in use. */
  close(options?: { graceMs?: number }): Promise<void>;
}

export interface OpenOptions extends ListenAddress, AdmissionOptions, Omit<Access, "gate"> {
  readonly limits?: Partial<ProxyLimits>;
  /** Accept from this listening server, which may belong to another network namespace, in place of binding. */
  readonly listener?: Server;
  /** Other addresses of this process that must never be dialled. */
  readonly alsoListening?: readonly AddressInfo[];
}

export interface OpenProxy extends RunningProxy {
  readonly connections: number;
  /** Applies to requests from now on. Rejects with a `ConfigError`, and changes nothing, if it would not do at start. */
  reload(access: Access): Promise<void>;
  /** Goes on serving, but asks each client to reconnect after its response. */
  shedClients(): void;
}

function requireCredentials({ clients, allowAnonymous }: Access, host: string): void {
  if (clients || allowAnonymous || isLoopback(host)) return;
  throw new ConfigError(
    `Anyone who can reach ${bracketed(host)} could use this proxy. Give it clients with passwords, ` +
      "or go without by --allow-anonymous (allowAnonymous in code).",
  );
}

async function rejectOwnUpstream({ gate, clients }: Access, listeners: OwnListeners): Promise<void> {
  for (const { policy, resolve } of [gate, ...Array.from(clients?.values() ?? [], (client) => client.gate)]) {
    for (const upstream of Object.values(policy.upstreamProxy)) {
      if (!upstream || upstream.scheme === "unusable" || !listeners.hasPort(upstream.port)) continue;
      if (!(await resolve(upstream)).addresses.some(({ ip }) => listeners.has(ip, upstream.port))) continue;
      throw new ConfigError(
        `The upstream proxy ${bracketed(upstream.host)}:${upstream.port} is this proxy itself. ` +
          'Unset HTTP_PROXY, HTTPS_PROXY and ALL_PROXY for it, or set the upstream proxy to "none".',
      );
    }
  }
}

export async function openProxy(gate: Gate, options: OpenOptions = {}): Promise<OpenProxy> {
  const { listener, clients, allowAnonymous, alsoListening = [] } = options;
  const [wanted, limits] = [readListenAddress(options), readLimits(options.limits)];
  const admission = new Admission({ gate, clients, allowAnonymous }, options);
  requireCredentials(admission.access, wanted.host);

  const server = listener ?? createServer();
  const address = listener ? (listener.address() as AddressInfo) : await listen(server, wanted);
  for (const own of listener ? alsoListening : [address, ...alsoListening]) admission.listeners.add(own);
  const service = new Service(admission, limits);
  // A failed accept loses that one connection, and the listener goes on.
  server.on("error", () => {});
  server.on("connection", (socket) => service.accept(Object.assign(socket.setNoDelay(), { allowHalfOpen: true })));

  let closed: Promise<void> | undefined;
  const proxy: OpenProxy = {
    url: urlOf(address),
    host: address.address,
    port: address.port,
    get connections() {
      return service.connections.size;
    },
    async reload(access) {
      requireCredentials(access, wanted.host);
      await rejectOwnUpstream(access, admission.listeners);
      admission.access = access;
      service.pool.sweep(0);
    },
    shedClients() {
      service.isDraining = true;
    },
    async close({ graceMs = 0 } = {}) {
      within("graceMs", () => readInteger(graceMs, 0, LONGEST_TIMER_MS));
      closed ??= new Promise((resolve) => server.close(() => resolve()));
      proxy.shedClients();
      service.connections.isHurried = true;
      const deadline = setTimeout(() => service.destroy(), graceMs);
      await closed;
      clearTimeout(deadline);
      service.destroy();
    },
  };
  try {
    await rejectOwnUpstream(admission.access, admission.listeners);
    return proxy;
  } catch (error) {
    await proxy.close();
    throw error;
  }
}
