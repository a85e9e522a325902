import type { RefusalCode } from "../verdict/refusal.js";

/** Answers a name with its addresses. */
export type Resolver = (hostname: string) => Promise<string[]>;

/** The part of samehost that asked for a decision. More may be added. */
export type Door = "check" | "floor" | "fetch" | "dispatcher" | "agent" | "proxy" | "browser" | "scan" | "hook";

/** What the operator may know of one decision. It never holds the URL. */
export interface Decision {
  door: Door;
  /** `reported` is a request that `only` would have refused, let through by a proxy in report-only mode. */
  outcome: "allowed" | "refused" | "reported";
  code?: RefusalCode;
  /** Absent, like `port`, if the URL had no single reading. */
  host?: string;
  port?: number;
  /** The address that was refused, or the first of those allowed. */
  address?: string;
}

export interface GuardOptions {
  /** Non-public destinations that may be reached: `true` for all, or rules. Metadata endpoints stay refused. */
  allowPrivate?: boolean | readonly string[];
  /** Rules. Everything else is refused, and the private check still applies. */
  only?: readonly string[];
  /** Rules for what is always refused, by the floor too. */
  deny?: readonly string[];
  /** The only ports allowed. */
  ports?: readonly number[];
  /** Pools that a local fake-IP VPN answers DNS from. The real address behind such an answer goes unjudged. */
  fakeIpRanges?: readonly string[];
  /** An http or https proxy URL, `"env"` for the usual proxy variables, or `"none"` (the default). */
  upstreamProxy?: string;
  /** Hosts that skip the upstream proxy, as curl reads `NO_PROXY`. */
  noProxy?: string | readonly string[];
  /** Hand names to the upstream proxy. The address that it then dials goes unjudged. */
  proxyResolves?: boolean;
  /** Replaces the system's resolver. */
  resolver?: Resolver;
  /** Default 5000. */
  dnsTimeoutMs?: number;
  /** Gets each decision. If it throws, the verdict stands. */
  onDecision?: (decision: Decision) => void;
}

export type OptionName = keyof GuardOptions;
