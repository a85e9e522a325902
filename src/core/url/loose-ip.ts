import { formatIp, type Ip, parseIpv6 } from "../address/ip.js";

const IPV4_SPACE = 2 ** 32;

/** Overflow wraps round, as it does in BSD's `inet_aton`. */
function parseNumber(part: string, leadingZeroRadix: 8 | 10): number | undefined {
  const radix = part.startsWith("0x") ? 16 : part.startsWith("0") ? leadingZeroRadix : 10;
  let value = 0;
  for (const character of radix === 16 ? part.slice(2) : part) {
    const digit = Number.parseInt(character, radix);
    if (Number.isNaN(digit)) return undefined;
    value = (value * radix + digit) % IPV4_SPACE;
  }
  return part === "" ? undefined : value;
}

/** One to four numbers, of which the last fills the bytes that remain. A leading zero is octal, but not to Java. */
export function parseNumericHost(host: string, leadingZeroRadix: 8 | 10): number | undefined {
  const parts = host.split(".", 5);
  if (parts.length > 4) return undefined;
  let address = 0;
  for (const [index, part] of parts.entries()) {
    const size = index === parts.length - 1 ? 256 ** (4 - index) : 256;
    const value = parseNumber(part, leadingZeroRadix);
    if (value === undefined || value >= size) return undefined;
    address = address * size + value;
  }
  return address;
}

/** Also takes overlong groups, and any spelling of a closing IPv4 address. */
function parseLooseIpv6(host: string, leadingZeroRadix: 8 | 10): bigint | undefined {
  const tailStart = host.lastIndexOf(":") + 1;
  const ipv4 = host.includes(".") ? parseNumericHost(host.slice(tailStart), leadingZeroRadix) : undefined;
  const text = ipv4 === undefined ? host : host.slice(0, tailStart) + formatIp(ipv4);
  return parseIpv6(text.replace(/(?<=^|:)0+(?=[0-9a-f])/g, ""));
}

/** Older Javas take a decimal digit of any script. Unicode keeps each script's digits in a run of ten. */
export function withAsciiDigits(host: string): string {
  return host.replace(/(?![0-9])\p{Nd}/gu, (digit) => {
    const code = digit.codePointAt(0) ?? 0;
    let zero = code;
    while (/\p{Nd}/u.test(String.fromCodePoint(zero - 1))) zero--;
    return String((code - zero) % 10);
  });
}

/** Every address that some client takes a lower-case host for. */
export function looseIps(host: string): Ip[] {
  if (/[^0-9a-fx.:\p{Nd}]/u.test(host)) return [];
  const parse = host.includes(":") ? parseLooseIpv6 : parseNumericHost;
  const digits = withAsciiDigits(host);
  return [...new Set([parse(digits, 8), parse(digits, 10)])].filter((ip) => ip !== undefined);
}
