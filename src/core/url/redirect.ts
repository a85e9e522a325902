import type { AmbiguityCode } from "./faults.js";
import { schemeOf, trimSpace } from "./text.js";

/**
 * The URL that a raw `Location` leads to, still to be checked. One that names a host keeps its spelling, because
 * resolving it would hide the very ambiguity that the check looks for.
 */
export function redirectUrl(location: string, current: string): { url: string } | { fault: AmbiguityCode } {
  if (/[\0-\x1f\x7f]/.test(location)) return { fault: "control-character" };
  const reference = trimSpace(location);
  if (/^(?:\\[/\\]|\/\\)/.test(reference)) return { fault: "backslash-in-authority" };
  if (schemeOf(reference) !== undefined) return { url: reference };
  if (reference.startsWith("//")) return { url: `${schemeOf(current)}:${reference}` };
  return URL.canParse(reference, current) ? { url: new URL(reference, current).href } : { fault: "invalid-url" };
}
