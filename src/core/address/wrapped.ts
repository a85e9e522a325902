import type { Ip } from "./ip.js";
import { cidr, contains, inAny, type Range, rangeAround } from "./range.js";

/** A connection to one of these reaches the IPv4 address in its last 32 bits. */
const STAND_FOR_IPV4 = [
  cidr("::ffff:0:0/96"), // Mapped, RFC 4291
  cidr("::ffff:0:0:0/96"), // Translated, RFC 2765
  cidr("64:ff9b::/96"), // NAT64, RFC 6052
];

// These reach an IPv4 address on some networks only, so they count against an address and never for it.
const COMPATIBLE = cidr("::/96"); // RFC 4291
const LOCAL_NAT64 = cidr("64:ff9b:1::/48"); // RFC 8215
const SIX_TO_FOUR = cidr("2002::/16"); // RFC 3056

export const WRAPPING_RANGES: readonly Range[] = [...STAND_FOR_IPV4, COMPATIBLE, LOCAL_NAT64, SIX_TO_FOUR];

const low32 = (ip: bigint): number => Number(ip & 0xffffffffn);

/** The address that `ip` stands for. */
export function unwrap(ip: Ip): Ip {
  return typeof ip === "bigint" && inAny(STAND_FOR_IPV4, ip) ? low32(ip) : ip;
}

export function unwrapRange(range: Range): Range {
  const first = unwrap(range.first);
  return first !== range.first && range.prefix >= 96 ? rangeAround(first, range.prefix - 96) : range;
}

/**
 * The network picks a prefix of 48, 56, 64 or 96 bits, and the address follows it. Below 96 it skips bits 64 to 71
 * (RFC 6052, section 2.2).
 */
function insideLocalNat64(ip: bigint): number[] {
  const withoutGap = ((ip >> 64n) << 56n) | BigInt.asUintN(56, ip);
  return [...[48n, 56n, 64n].map((prefix) => low32(withoutGap >> (88n - prefix))), low32(ip)];
}

const NONE: readonly number[] = [];

/** Each IPv4 address that an IPv6 address could reach on some network. */
export function embeddedIpv4s(ip: Ip): readonly number[] {
  if (typeof ip === "number" || ip <= 1n) return NONE;
  if (inAny(STAND_FOR_IPV4, ip) || contains(COMPATIBLE, ip)) return [low32(ip)];
  // Under one prefix length, the readings for the others are mostly zeros. No gateway forwards to 0.0.0.0/8.
  if (contains(LOCAL_NAT64, ip)) return insideLocalNat64(ip).filter((ipv4) => ipv4 >= 2 ** 24);
  return contains(SIX_TO_FOUR, ip) ? [low32(ip >> 80n)] : NONE;
}
