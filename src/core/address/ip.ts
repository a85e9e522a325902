/** An IPv4 address is an unsigned 32-bit number, and an IPv6 address a 128-bit bigint. */
export type Ip = number | bigint;

const DOT = 0x2e;
const COLON = 0x3a;
const ZERO = 0x30;

/** Plain dotted decimal only: four parts and no leading zeros. */
export function parseIpv4(text: string, start = 0): number | undefined {
  let address = 0;
  let part = -1;
  let dots = 0;
  for (let index = start; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === DOT) {
      if (part < 0 || ++dots > 3) return undefined;
      address = address * 256 + part;
      part = -1;
      continue;
    }
    const digit = code - ZERO;
    if (digit < 0 || digit > 9 || part === 0) return undefined;
    part = part < 0 ? digit : part * 10 + digit;
    if (part > 255) return undefined;
  }
  return dots === 3 && part >= 0 ? address * 256 + part : undefined;
}

function hexDigit(code: number): number {
  if (code >= ZERO && code <= 0x39) return code - ZERO;
  const lower = code | 0x20;
  return lower >= 0x61 && lower <= 0x66 ? lower - 0x57 : -1;
}

// Reused, because reading two 64-bit halves is far cheaper than eight bigint shifts.
const groups = new DataView(new ArrayBuffer(16));

/** RFC 4291's text forms, without brackets or a zone. */
export function parseIpv6(text: string): bigint | undefined {
  let count = 0;
  let gap = text.startsWith("::") ? 0 : -1;
  let index = gap === 0 ? 2 : 0;
  while (index < text.length) {
    const start = index;
    let group = 0;
    for (; index < text.length && index - start < 4; index++) {
      const digit = hexDigit(text.charCodeAt(index));
      if (digit < 0) break;
      group = group * 16 + digit;
    }
    if (index === start || count === 8) return undefined;
    if (text.charCodeAt(index) === DOT) {
      const ipv4 = parseIpv4(text, start);
      if (ipv4 === undefined || count > 6) return undefined;
      groups.setUint32(count * 2, ipv4);
      count += 2;
      break;
    }
    groups.setUint16(count++ * 2, group);
    if (index === text.length) break;
    if (text.charCodeAt(index++) !== COLON || index === text.length) return undefined;
    if (text.charCodeAt(index) === COLON) {
      if (gap >= 0) return undefined;
      gap = count;
      index++;
    }
  }
  if (gap < 0 ? count !== 8 : count === 8) return undefined;
  const missing = 8 - count;
  for (let slot = 7; gap >= 0 && slot >= gap; slot--) {
    groups.setUint16(slot * 2, slot - missing >= gap ? groups.getUint16((slot - missing) * 2) : 0);
  }
  return (groups.getBigUint64(0) << 64n) | groups.getBigUint64(8);
}

export function parseIp(text: string): Ip | undefined {
  return parseIpv4(text) ?? parseIpv6(text);
}

/** The spelling that the URL Standard gives, without brackets. */
export function formatIp(ip: Ip): string {
  if (typeof ip === "number") return `${ip >>> 24}.${(ip >>> 16) & 255}.${(ip >>> 8) & 255}.${ip & 255}`;
  const hex = Array.from({ length: 8 }, (_, slot) => ((ip >> BigInt(112 - slot * 16)) & 0xffffn).toString(16));
  const padded = `:${hex.join(":")}:`;
  const longestZeros = (padded.match(/:0(?::0)+:/g) ?? []).sort((a, b) => b.length - a.length)[0];
  const compressed = longestZeros === undefined ? padded : padded.replace(longestZeros, "::");
  return compressed.replace(/^:(?!:)|(?<!:):$/g, "");
}
