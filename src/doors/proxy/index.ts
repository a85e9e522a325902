import { expectKeys, readBoolean, readFunction, within } from "../../core/validate.js";
import type { Gate } from "../../gate/gate.js";
import { type Guard, gateOf } from "../../guard.js";
import type { NamedClient } from "./admission/access.js";
import { readClients, readPasswords } from "./admission/clients.js";
import type { ProxyEvent } from "./events.js";
import type { ListenAddress } from "./inbound/listen.js";
import type { ProxyLimits } from "./limits.js";
import { openProxy, type RunningProxy } from "./open.js";

export type { ProxyEvent } from "./events.js";
export type { ProxyLimits } from "./limits.js";
export type { RunningProxy } from "./open.js";

export interface ProxyOptions extends ListenAddress {
  /** The policy. Without one, the default policy applies. */
  guard?: Guard;
  /** The names and passwords that may use the proxy. Needed off loopback, unless `allowAnonymous` is set. */
  clients?: Readonly<Record<string, { password: string | readonly string[] }>>;
  /** Serve requests without credentials, even off loopback or beside `clients`. */
  allowAnonymous?: boolean;
  /** Let through what only the `only` list would refuse, as a decision with the outcome `reported`. */
  reportOnly?: boolean;
  limits?: Partial<ProxyLimits>;
  /** Gets each decision and each failed request, with the client behind it. If it throws, the reply stands. */
  onEvent?: (event: ProxyEvent) => void;
}

const OPTION_NAMES: readonly (keyof ProxyOptions)[] = [
  "guard",
  "host",
  "port",
  "clients",
  "allowAnonymous",
  "reportOnly",
  "limits",
  "onEvent",
];

function readClient(entry: unknown, gate: Gate): Omit<NamedClient, "name"> {
  const { password } = expectKeys(entry, ["password"], "client");
  return { gate, digests: within("password", () => readPasswords(password)) };
}

/** Starts an HTTP proxy that connects only where the guard allows. Rejects with a `ConfigError` for a bad option. */
export async function startProxy(options: ProxyOptions = {}): Promise<RunningProxy> {
  expectKeys(options, OPTION_NAMES);
  for (const name of ["allowAnonymous", "reportOnly"] as const) within(name, () => readBoolean(options[name] ?? false));
  within("onEvent", () => readFunction(options.onEvent));
  const gate = gateOf(options.guard);
  const clients = within("clients", () => readClients(options.clients, (entry) => readClient(entry, gate)));
  const { url, host, port, close } = await openProxy(gate, { ...options, clients });
  return { url, host, port, close };
}
