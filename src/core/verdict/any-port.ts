// Whether there is any port on which a name is allowed. The name is tried, by the usual judgement, on enough ports to tell.
import type { Policy } from "../policy/policy.js";
import { onTrialPort, readEndpoint } from "../url/target.js";
import { type JudgedName, judgeEndpointName, judgeName } from "./judge-name.js";
import type { RefusalRecord } from "./refusal.js";

const WEB_PORTS = [443, 80];

/** Each port that a rule names, and one to stand for all the others. */
function trialPorts({ allowPrivate, only, deny, ports }: Policy): number[] {
  const lists = [allowPrivate.rules, only, deny].flatMap((rules) => rules?.lists ?? []);
  const named = new Set([...WEB_PORTS, ...lists.flatMap(({ index }) => [...index.ports])]);
  const isAllowed = (port: number): boolean => ports?.has(port) ?? true;
  let other = 65_535;
  while (other > 1 && (named.has(other) || !isAllowed(other))) other--;
  const allowed = [...named, other].filter(isAllowed);
  return allowed.length > 0 ? allowed : WEB_PORTS;
}

const trials = new WeakMap<Policy, number[]>();

/** The name on each port where it passes. If there is none, the refusal that the operator can best act on. */
export function judgeNameOnAnyPort(
  policy: Policy,
  host: string,
  waiveOnly: boolean,
): [JudgedName, ...JudgedName[]] | RefusalRecord {
  const endpoint = { host, port: 443 };
  const name = readEndpoint(endpoint);
  if (typeof name === "string") return judgeEndpointName(policy, endpoint, waiveOnly) as RefusalRecord;
  const ports = trials.get(policy) ?? trialPorts(policy);
  trials.set(policy, ports);
  const judged = ports.map((port) => judgeName(policy, onTrialPort(name, port), waiveOnly));
  const [first, ...others] = judged.filter((each) => each.ok).sort((a, b) => Number(a.isWaived) - Number(b.isWaived));
  if (first) return [first, ...others];
  const refusals = judged as RefusalRecord[];
  return refusals.find(({ refusal }) => refusal.hint) ?? (refusals[0] as RefusalRecord);
}
