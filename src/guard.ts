import type { Agent as HttpAgent } from "node:http";
import type { Agent as HttpsAgent } from "node:https";
import type { Dispatcher } from "undici";
import { ConfigError } from "./core/errors.js";
import type { GuardOptions } from "./core/policy/options.js";
import { compilePolicy } from "./core/policy/policy.js";
import type { Refusal } from "./core/verdict/refusal.js";
import { createHttpAgent, createHttpsAgent } from "./doors/agents/agents.js";
import { createDispatcher } from "./doors/fetch/dispatcher.js";
import { createFetch, type Fetch } from "./doors/fetch/fetch.js";
import { asRefusal, Gate, type Verdict } from "./gate/gate.js";

/** The built-in fetch is typed by its own copy of undici's types, or by the DOM's, which have no dispatcher. */
type BuiltInDispatcher = RequestInit extends { dispatcher?: infer Its } ? NonNullable<Its> : unknown;

/** One policy, and the doors that enforce it. Each function works detached from the object. */
export interface Guard {
  /** The strict check. It never rejects. */
  check(url: string | URL): Promise<Verdict>;
  /** The strict check as a boolean. Without `await` it looks true, so prefer `check`. */
  isSafeUrl(url: string | URL): Promise<boolean>;
  /** The floor: whether even a client that may reach private hosts must not open this. */
  isAlwaysBlockedUrl(url: string | URL): Promise<boolean>;
  /** The strict check as far as it goes without DNS. Undefined means "not refused yet", not "safe". */
  precheck(url: string | URL): Refusal | undefined;
  /** The global `fetch`, guarded. A refusal rejects with a `RefusedError`. */
  readonly fetch: Fetch;
  /** For undici, and for the `dispatcher` option of the built-in fetch. */
  readonly dispatcher: Dispatcher & BuiltInDispatcher;
  readonly httpAgent: HttpAgent;
  readonly httpsAgent: HttpsAgent;
  /** Ends the guard's connections, those in use too. */
  close(): Promise<void>;
}

const gates = new WeakMap<object, Gate>();

export function guardOf(gate: Gate): Guard {
  // Each pool is made on first use. `fetch` has its own, so that a decision names the right door.
  let pools: { fetch?: Dispatcher; dispatcher?: Dispatcher; http?: HttpAgent; https?: HttpsAgent } = {};
  const guard: Guard = {
    check: (url) => gate.check(url, "check"),
    isSafeUrl: async (url) => (await gate.admit(url, "check")).ok,
    isAlwaysBlockedUrl: async (url) => (await gate.floor(url, "floor")) !== undefined,
    precheck: (url) => asRefusal(gate.precheck(url, "check")),
    fetch: createFetch(gate, () => (pools.fetch ??= createDispatcher(gate, "fetch"))),
    get dispatcher() {
      pools.dispatcher ??= createDispatcher(gate, "dispatcher");
      return pools.dispatcher as Guard["dispatcher"];
    },
    get httpAgent() {
      pools.http ??= createHttpAgent(gate);
      return pools.http;
    },
    get httpsAgent() {
      pools.https ??= createHttpsAgent(gate);
      return pools.https;
    },
    async close() {
      const open = Object.values(pools);
      pools = {};
      await Promise.all(open.map((pool) => pool.destroy()));
    },
  };
  gates.set(guard, gate);
  return Object.freeze(guard);
}

/** Throws a `ConfigError` for an option that would not work as it reads. */
export function createGuard(options: GuardOptions = {}): Guard {
  return guardOf(new Gate(compilePolicy(options, { environment: process.env })));
}

let shared: Guard | undefined;

export function defaultGuard(): Guard {
  shared ??= createGuard();
  return shared;
}

/** The gate behind a door's `guard` option. */
export function gateOf(guard: Guard = defaultGuard()): Gate {
  const gate = gates.get(guard);
  if (!gate) throw new ConfigError("guard: must be the result of createGuard(options).");
  return gate;
}
