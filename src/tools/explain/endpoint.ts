// The last step of every client: from the host and port that it parsed to what it would dial.
import { formatIp, parseIpv6 } from "../../core/address/ip.js";
import { parseNumericHost } from "../../core/url/loose-ip.js";

export interface Endpoint {
  /** Lower-case ASCII, with no brackets and no root dot. */
  readonly host: string;
  readonly port: number;
}

const C_NUMBER = /^(?:0x0*[0-9a-f]{1,8}|0+(?:[0-3]?[0-7]{1,10})?|[1-9][0-9]{0,9})$/;

/** The C library's `inet_aton`: octal, hexadecimal and short forms, up to the first whitespace. */
export function inetAton(host: string): number | undefined {
  const [number = ""] = host.split(/[\0- ]/, 1);
  const fits = (part: string): boolean => C_NUMBER.test(part) && (part.startsWith("0") || Number(part) < 2 ** 32);
  return number.split(".").every(fits) ? parseNumericHost(number, 8) : undefined;
}

/** What a socket makes of a lower-case ASCII host. Undefined if that could not be dialled. */
export function endpointOf(host: string | undefined, port: number | undefined): Endpoint | undefined {
  if (host === undefined || port === undefined || port < 1 || port > 65_535) return undefined;
  const ip = inetAton(host) ?? parseIpv6(host.replace(/%[\w.:-]*$/, ""));
  if (ip !== undefined) return { host: formatIp(ip), port };
  const name = host.replace(/\.$/, "");
  return name.split(".").every((label) => /^[\w-]+$/.test(label)) ? { host: name, port } : undefined;
}

export function isSameEndpoint(a: Endpoint | undefined, b: Endpoint | undefined): boolean {
  return a?.host === b?.host && a?.port === b?.port;
}
