import type { AmbiguityCode } from "./faults.js";
import { floorFault } from "./readings.js";
import { readTarget } from "./target.js";
import { urlText } from "./text.js";

/** What is wrong with a URL's spelling, if anything. With `floor`, only the faults that can move the host count. */
export function authorityAmbiguity(url: string | URL, options?: { floor?: boolean }): AmbiguityCode | undefined {
  const text = urlText(url);
  if (text === undefined) return "invalid-url";
  if (options && Object.hasOwn(options, "floor") && options.floor) return floorFault(text);
  const target = readTarget(text);
  return typeof target === "string" ? target : undefined;
}
