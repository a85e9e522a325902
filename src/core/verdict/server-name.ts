import type { Policy } from "../policy/policy.js";
import type { Route } from "./judge-answer.js";
import { type JudgedName, judgeEndpointName } from "./judge-name.js";
import type { RefusalRecord } from "./refusal.js";

/**
 * Judges the name that a tunnel's TLS hello asks for, since one address can serve many sites. `only` applies unless an
 * address rule admitted the tunnel, which says nothing of names.
 */
export function judgeServerName(
  policy: Policy,
  { target }: Route,
  serverName: string,
  reportOnly: boolean,
): JudgedName | RefusalRecord {
  const waiveOnly = reportOnly || target.ip !== undefined;
  return judgeEndpointName(policy, { host: serverName, port: target.port }, waiveOnly);
}
