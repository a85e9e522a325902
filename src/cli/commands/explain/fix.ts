import { authorityAmbiguity } from "../../../core/url/ambiguity.js";
import type { Refusal, RefusalCode } from "../../../core/verdict/refusal.js";
import type { Explanation } from "../../../tools/explain/explain.js";

const FIXES: Partial<Record<RefusalCode, string>> = {
  "invalid-url": "Start the URL with http:// or https://, with nothing before it.",
  "unsupported-scheme": "Start the URL with http:// or https://.",
  "url-too-long": "Shorten the URL, and send the data in the request's body.",
  "control-character": "Remove the control character, or percent-encode it if it belongs to the path or query.",
  "missing-authority": "Write exactly two slashes after the scheme, and then the host.",
  "backslash-in-authority": "End the host with / and not with a backslash. Send any credentials in a header.",
  userinfo: "Remove the @ and what stands between it and the slashes. Send credentials in an Authorization header.",
  "percent-encoded-host": "Write the host without percent-encoding, and an IPv6 address without a zone.",
  "whitespace-in-host": "Remove the whitespace from the host.",
  "invalid-port": "Write the port as a number from 1 to 65535, or leave it out.",
  "non-canonical-ip": "Write the address as four decimal numbers with no leading zeros",
  "ambiguous-idn": "Write the name that you mean in ASCII",
  "invalid-host": "Use a DNS name of letters, digits, - and _, or an IPv6 address in brackets.",
  metadata: "None. No setting allows a metadata endpoint, and no other spelling does.",
  denied: "Remove the deny rule that covers it. No other setting overrides one.",
  "dns-failed": "Check the name's spelling, and that this machine can resolve it.",
};

/** What would get a refused URL through. */
export function fixFor(strict: Refusal, floor: Refusal | undefined, spelling?: Explanation): string | undefined {
  if (strict.hint) return strict.hint;
  // Nobody should be coached towards a forbidden host.
  if (floor?.code === "metadata" || floor?.code === "denied") return floor.hint ?? FIXES[floor.code];
  const fix = FIXES[strict.code];
  if (strict.code !== "non-canonical-ip" && strict.code !== "ambiguous-idn") return fix;
  const hosts = Object.values(spelling?.readings ?? {}).flatMap((reading) =>
    typeof reading === "string" ? [] : reading.host,
  );
  const choices = [...new Set(hosts)].filter((host) => authorityAmbiguity(`http://${host}`) === undefined);
  return choices.length > 0 ? `${fix}: ${choices.join(" or ")}` : `${fix}.`;
}
