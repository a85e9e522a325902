// A model of Java 17's `java.net.URL`, followed by `IDN.toASCII` and `InetAddress`.
import { formatIp, parseIpv6 } from "../../core/address/ip.js";
import { NON_ASCII } from "../../core/url/idna.js";
import { parseNumericHost, withAsciiDigits } from "../../core/url/loose-ip.js";
import { defaultPort, splitHostPort } from "../../core/url/text.js";
import { type Endpoint, endpointOf, inetAton } from "./endpoint.js";
import { toAsciiOrFail } from "./old-idna.js";

/** Controls, and the characters that IDNA 2003 would turn into a delimiter. */
const NOT_IN_HOST = /[\0-\x1f\x7f⁇⁈⁉℀℁℅℆⩴﹕﹖﹟﹫＃／：？＠]/;

/** Decimal, whatever the leading zeros. */
function parseIpv4(host: string): string | undefined {
  const isDecimal = /^[0-9.]{1,15}$/.test(host) && host.split(".").every((part) => Number(part) < 2 ** 32);
  const ip = isDecimal ? parseNumericHost(host, 10) : undefined;
  return ip === undefined ? undefined : formatIp(ip);
}

function parseBracketed(host: string): string | undefined {
  const address = host.replace(/^\[([^\]]*)\]$/, "$1").replace(/%.+/s, "");
  const tail = address.slice(address.lastIndexOf(":") + 1);
  const ipv4 = tail.split(".").length === 4 ? parseIpv4(tail) : undefined;
  const text = ipv4 === undefined ? address : address.slice(0, -tail.length) + ipv4;
  const ip = parseIpv6(text.replace(/(?<=^|:)0+(?=[0-9a-f]+(?::|$))/gi, ""));
  return ip === undefined ? undefined : formatIp(ip);
}

function readHost(text: string): string | undefined {
  if (NOT_IN_HOST.test(text) || (text.startsWith("[") && parseBracketed(text) === undefined)) return undefined;
  const host = NON_ASCII.test(text) ? toAsciiOrFail(text, "java") : text.toLowerCase();
  if (host === undefined) return undefined;
  if (/[:[]/.test(host)) return parseBracketed(host);
  // What only the C library would take for an address is refused, and not passed on to it.
  return parseIpv4(host) ?? (host.includes(" ") || inetAton(host) === undefined ? host : undefined);
}

/** `Integer.parseInt` takes a sign, and the digits of any script. To Java, -1 means no port. */
function readPort(text: string, scheme: string): number | undefined {
  const digits = /^[+-]?[^\ud800-\udfff]+$/.test(text) ? withAsciiDigits(text) : text;
  if (text === "" || /^-0*1$/.test(digits)) return defaultPort(scheme.toLowerCase());
  return /^\+?[0-9]+$/.test(digits) ? Number(digits) : undefined;
}

export function readAsJava(url: string): Endpoint | undefined {
  const trimmed = url.slice(0, url.split("").findLastIndex((unit) => unit > " ") + 1);
  const [, scheme = "", authority] = /^[\0- ]*(https?):\/\/([^/?#]*)/i.exec(trimmed) ?? [];
  const parts = authority?.split("@") ?? [];
  if (parts.length === 0 || parts.length > 2) return undefined;
  const [host, port] = splitHostPort(parts.at(-1) ?? "");
  return endpointOf(readHost(host), readPort(port, scheme));
}
