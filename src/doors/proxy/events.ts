import type { Decision } from "../../core/policy/options.js";

/** Where a request came from. */
export interface Source {
  /** The name in its credentials, once they are accepted. */
  client?: string;
  /** Its IP address. */
  source?: string;
  method?: string;
}

export interface DecisionEvent extends Source, Decision {
  event: "decision";
}

/** A request that was not served, for a reason other than the policy. */
export interface FailureEvent extends Source {
  event: "failure";
  /** One of the proxy's failure codes, or a system error code such as `ECONNREFUSED`. */
  code: string;
  status: number;
  host?: string;
  port?: number;
}

/** It never holds a URL, a header or a password. More kinds may be added. */
export type ProxyEvent = DecisionEvent | FailureEvent;

export function decisionEvent({ client, source, method }: Source, decision: Decision): DecisionEvent {
  const { door, outcome, code, host, port, address } = decision;
  return { event: "decision", client, source, method, door, outcome, code, host, port, address };
}
