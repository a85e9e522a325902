import type { Ip } from "./ip.js";
import { cidr, contains, inAny, type Range, rangeAround } from "./range.js";

/** A connection to one of these reaches the IPv4 address in its last 32 bits. */
const STAND_FOR_IPV4 = [
  cidr("::ffff:0:0/96"), // Mapped, RFC 4291
  cidr("::ffff:0:0:0/96"), // Translated, RFC 2765
  cidr("64:ff9b::/96"), // NAT64, RFC 6052
];

/** These reach it on some networks only, so they count against an address and never for it. */
const MAY_END_IN_IPV4 = [
  cidr("::/96"), // Compatible, RFC 4291
  cidr("64:ff9b:1::/48"), // Local-use NAT64, RFC 8215
];
const SIX_TO_FOUR = cidr("2002::/16"); // RFC 3056

export const WRAPPING_RANGES: readonly Range[] = [...STAND_FOR_IPV4, ...MAY_END_IN_IPV4, SIX_TO_FOUR];

const low32 = (ip: bigint): number => Number(ip & 0xffffffffn);

/** The address that `ip` stands for. */
export function unwrap(ip: Ip): Ip {
  return typeof ip === "bigint" && inAny(STAND_FOR_IPV4, ip) ? low32(ip) : ip;
}

export function unwrapRange(range: Range): Range {
  const first = unwrap(range.first);
  return first !== range.first && range.prefix >= 96 ? rangeAround(first, range.prefix - 96) : range;
}

/** The IPv4 address that an IPv6 address could reach on any network. */
export function embeddedIpv4(ip: Ip): number | undefined {
  if (typeof ip === "number" || ip <= 1n) return undefined;
  if (inAny(STAND_FOR_IPV4, ip) || inAny(MAY_END_IN_IPV4, ip)) return low32(ip);
  return contains(SIX_TO_FOUR, ip) ? low32(ip >> 80n) : undefined;
}
