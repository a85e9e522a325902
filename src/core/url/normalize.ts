import { readHostAsBrowser } from "./host.js";
import { canonicalUrl, readAnyTarget } from "./target.js";
import { urlText } from "./text.js";

/**
 * Tidies a URL that a person or a model typed: trims it, drops spaces after `://`, and writes host and path in ASCII.
 * An international name with two readings gets the browser's. A URL with any other fault is only trimmed, so that the
 * check still refuses it. Normalise only what you will then fetch yourself.
 *
 * @example
 * normalizeUrl(" https://München.example/a b"); // "https://xn--mnchen-3ya.example/a%20b"
 */
export function normalizeUrl(url: string | URL): string {
  const text = urlText(url) ?? "";
  const target = readAnyTarget(text.replace(/^(https?:\/\/) +/i, "$1"), readHostAsBrowser);
  return typeof target === "string" ? text : canonicalUrl(target);
}
