// node:net's BlockList is the oracle, over a second copy of the tables.
import { BlockList } from "node:net";
import fc from "fast-check";
import { expect, test } from "vitest";
import { isMetadataHost } from "../../../scripts/oracle.js";
import { formatIp } from "../../../src/core/address/ip.js";
import { cidr } from "../../../src/core/address/range.js";
import { createGuard } from "../../../src/index.js";
import { answering } from "../../support/cases.js";
import { runs } from "../../support/fuzz.js";

const words = (text) => text.trim().split(/\s+/);
const NOT_PUBLIC = words(`0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
  192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/4 240.0.0.0/4`);
const NOT_PUBLIC_IPV6 = words("::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20");
const STAND_FOR_IPV4 = words("::ffff:0:0/96 ::ffff:0:0:0/96 64:ff9b::/96");
const METADATA = words(`169.254.169.254 169.254.170.2 169.254.170.23 169.254.169.253 169.254.42.42 169.254.0.23
  168.63.129.16 100.100.100.200 100.96.0.96 100.80.80.80 192.0.0.192 fd00:ec2::/32 fd20:ce::254 fd00:42::42
  fd00:a9fe:a9fe::1 fe80::a9fe:a9fe fd00:c1::a9fe:a9fe fd00:100::100:200`);

function blockList(blocks, family) {
  const list = new BlockList();
  for (const [address, prefix] of blocks.map((block) => block.split("/"))) list.addSubnet(address, +prefix, family);
  return (ip) => list.check(formatIp(ip), family);
}
const isPrivate4 = blockList(NOT_PUBLIC, "ipv4");
const isPrivate6 = blockList(NOT_PUBLIC_IPV6, "ipv6");
const standsForIpv4 = blockList(STAND_FOR_IPV4, "ipv6");

function expected(ip) {
  const low = Number(BigInt(ip) & 0xffffffffn);
  const isLocalNat64 = typeof ip === "bigint" && ip >> 80n === 0x64ff9b0001n;
  if (isMetadataHost(formatIp(isLocalNat64 ? low : ip))) return "metadata";
  const isPrivate = typeof ip === "number" || standsForIpv4(ip) ? isPrivate4(low) : isPrivate6(ip);
  return isPrivate ? "private-address" : undefined;
}

const guard = createGuard({ resolver: answering() });
const urlOf = (ip) => `http://${typeof ip === "number" ? formatIp(ip) : `[${formatIp(ip)}]`}/`;

const edges = [...NOT_PUBLIC, ...NOT_PUBLIC_IPV6, ...STAND_FOR_IPV4, ...METADATA]
  .map(cidr)
  .flatMap(({ first, last }) =>
    typeof first === "number"
      ? [first - 1, first, last, last + 1].filter((ip) => ip >= 0 && ip < 2 ** 32)
      : [first - 1n, first, last, last + 1n].filter((ip) => ip >= 0n && ip < 2n ** 128n),
  );

function wrappings(ip) {
  if (typeof ip !== "number") return [ip];
  const prefixes = [...STAND_FOR_IPV4, "::/96", "64:ff9b:1:5::/96"].map((block) => cidr(block).first);
  return [ip, ...prefixes.map((prefix) => prefix | BigInt(ip)), (0x2002n << 112n) | (BigInt(ip) << 80n) | 7n];
}

test("every range's edges, plain and wrapped, as a literal and as an answer", async () => {
  for (const ip of edges.flatMap(wrappings)) {
    expect(guard.precheck(urlOf(ip))?.code, formatIp(ip)).toBe(expected(ip));
    const byName = createGuard({ resolver: answering([formatIp(ip)]) });
    expect((await byName.check("http://site.example/")).code, formatIp(ip)).toBe(expected(ip));
    expect(await byName.isAlwaysBlockedUrl("http://site.example/")).toBe(expected(ip) === "metadata");
  }
});

test("random addresses", () => {
  const ipv4 = fc.noBias(fc.integer({ min: 0, max: 2 ** 32 - 1 }));
  const ipv6 = fc.noBias(fc.bigInt({ min: 0n, max: 2n ** 128n - 1n }));
  fc.assert(
    fc.property(fc.oneof(ipv4, ipv6), (address) =>
      wrappings(address).every((ip) => guard.precheck(urlOf(ip))?.code === expected(ip)),
    ),
    runs(1000),
  );
});

test.each(METADATA)("no rule allows the endpoint %s", (block) => {
  expect(() => createGuard({ allowPrivate: [block] })).toThrow(/metadata endpoint/);
  expect(createGuard({ allowPrivate: ["0.0.0.0/0", "::/0"] }).precheck(urlOf(cidr(block).last)).code).toBe("metadata");
});
