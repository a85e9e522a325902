import { readHostAsBrowser } from "./host.js";
import { canonicalUrl, readAnyTarget } from "./target.js";
import { urlText } from "./text.js";

/** Tidies a URL that was typed. One with a fault that tidying cannot mend is only trimmed, so the check still refuses it. */
export function normalizeUrl(url: string | URL): string {
  const text = urlText(url) ?? "";
  const target = readAnyTarget(text.replace(/^(https?:\/\/) +/i, "$1"), readHostAsBrowser);
  return typeof target === "string" ? text : canonicalUrl(target);
}
