import { formatIp, type Ip, parseIp } from "./ip.js";

/** A CIDR block. `first` and `last` are of one family. */
export interface Range {
  readonly first: Ip;
  readonly last: Ip;
  readonly prefix: number;
}

export function bitsOf(ip: Ip): number {
  return typeof ip === "number" ? 32 : 128;
}

/** The block of that prefix length which holds `ip`. */
export function rangeAround(ip: Ip, prefix: number = bitsOf(ip)): Range {
  if (typeof ip === "number") {
    const size = 2 ** (32 - prefix);
    const first = ip - (ip % size);
    return { first, last: first + size - 1, prefix };
  }
  const hostMask = (1n << BigInt(128 - prefix)) - 1n;
  return { first: ip & ~hostMask, last: ip | hostMask, prefix };
}

/** An address, or an address and a prefix length. `exact` is false if bits are set below the prefix. */
export function parseRange(text: string): { range: Range; exact: boolean } | undefined {
  const [, address = "", prefix] = /^([^/]+)(?:\/(0|[1-9]\d{0,2}))?$/.exec(text) ?? [];
  const ip = parseIp(address);
  if (ip === undefined || Number(prefix ?? 0) > bitsOf(ip)) return undefined;
  const range = rangeAround(ip, prefix === undefined ? undefined : Number(prefix));
  return { range, exact: range.first === ip };
}

/** For the blocks in our own tables. */
export function cidr(text: string): Range {
  const parsed = parseRange(text);
  if (!parsed?.exact) throw new Error(`Not a CIDR block: ${text}`);
  return parsed.range;
}

export function formatRange({ first, prefix }: Range): string {
  return `${formatIp(first)}/${prefix}`;
}

export function contains(range: Range, ip: Ip): boolean {
  return typeof ip === typeof range.first && ip >= range.first && ip <= range.last;
}

export function inAny(ranges: readonly Range[], ip: Ip): boolean {
  for (const range of ranges) if (contains(range, ip)) return true;
  return false;
}

export function overlaps(a: Range, b: Range): boolean {
  return contains(a, b.first) || contains(b, a.first);
}
