import type { Ip } from "./ip.js";
import { cidr, contains, inAny, type Range } from "./range.js";
import { unwrap } from "./wrapped.js";

// IANA's special-purpose registries as of July 2026, in their order, and multicast.
const NOT_PUBLIC_IPV4 = [
  cidr("0.0.0.0/8"), // This network, RFC 791
  cidr("10.0.0.0/8"), // Private use, RFC 1918
  cidr("100.64.0.0/10"), // Shared address space, RFC 6598
  cidr("127.0.0.0/8"), // Loopback, RFC 1122
  cidr("169.254.0.0/16"), // Link-local, RFC 3927
  cidr("172.16.0.0/12"), // Private use, RFC 1918
  cidr("192.0.0.0/24"), // IETF protocol assignments, RFC 6890
  cidr("192.0.2.0/24"), // Documentation, RFC 5737
  cidr("192.88.99.0/24"), // Former 6to4 relays, RFC 7526
  cidr("192.168.0.0/16"), // Private use, RFC 1918
  cidr("198.18.0.0/15"), // Benchmarking, RFC 2544
  cidr("198.51.100.0/24"), // Documentation, RFC 5737
  cidr("203.0.113.0/24"), // Documentation, RFC 5737
  cidr("224.0.0.0/4"), // Multicast, RFC 5771
  cidr("240.0.0.0/4"), // Reserved and broadcast, RFC 1112 and 919
];

const GLOBAL_UNICAST = cidr("2000::/3");
const NOT_PUBLIC_IPV6 = [
  cidr("2001::/23"), // IETF protocol assignments and Teredo, RFC 2928
  cidr("2001:db8::/32"), // Documentation, RFC 3849
  cidr("2002::/16"), // 6to4, RFC 3056
  cidr("3fff::/20"), // Documentation, RFC 9637
];

export const LOOPBACK: readonly Range[] = [cidr("127.0.0.0/8"), cidr("::1")];
export const LINK_LOCAL: readonly Range[] = [cidr("169.254.0.0/16"), cidr("fe80::/10")];
/** Dialling one of these reaches loopback. */
export const UNSPECIFIED: readonly Range[] = [cidr("0.0.0.0"), cidr("::")];
/** Where the hosts of a private network or a tailnet live. */
export const PRIVATE_NETWORKS: readonly Range[] = [
  "10.0.0.0/8",
  "100.64.0.0/10",
  "172.16.0.0/12",
  "192.168.0.0/16",
].map(cidr);

export const KNOWN_FAKE_IP_POOLS: readonly Range[] = [
  cidr("198.18.0.0/15"), // Clash, mihomo, Surge, sing-box
  cidr("fdfe:dcba:9876::/64"), // mihomo
  cidr("fc00::/18"), // sing-box
  cidr("2001:2::/48"), // Benchmarking, RFC 5180
];

export function isPublic(address: Ip): boolean {
  const ip = unwrap(address);
  if (typeof ip === "number") return !inAny(NOT_PUBLIC_IPV4, ip);
  return contains(GLOBAL_UNICAST, ip) && !inAny(NOT_PUBLIC_IPV6, ip);
}

const HERE = [...LOOPBACK, ...LINK_LOCAL, ...UNSPECIFIED];

/** Whether the address would mean another host if a proxy dialled it. */
export function isRelativeToThisMachine(address: Ip): boolean {
  return inAny(HERE, unwrap(address));
}
