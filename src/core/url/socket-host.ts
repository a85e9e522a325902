import { formatIp } from "../address/ip.js";
import { readHostAsBrowser } from "./host.js";
import { parseNumericHost } from "./loose-ip.js";

/**
 * The host that Node would dial for this text. A socket has one reader, so what would be ambiguous in a URL is not:
 * `0x7f.3` is 127.0.0.3, and an international name is read as browsers read it.
 */
export function hostAsDialled(text: string): string {
  // An IPv6 address may have a zone, which picks an interface and not a host.
  if (text.includes(":")) return text.replace(/%[\w.:-]+$/, "");
  const host = readHostAsBrowser(text);
  if (typeof host === "object") return host.rooted ? `${host.host}.` : host.host;
  const ip = host === "non-canonical-ip" ? parseNumericHost(text, 8) : undefined;
  return ip === undefined ? text : formatIp(ip);
}
