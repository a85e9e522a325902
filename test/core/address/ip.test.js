import { isIPv4, isIPv6 } from "node:net";
import fc from "fast-check";
import { expect, test } from "vitest";
import { formatIp, parseIp, parseIpv4, parseIpv6 } from "../../../src/core/address/ip.js";
import { runs } from "../../support/fuzz.js";

const pieces = (...parts) =>
  fc.array(fc.constantFrom(...parts), { maxLength: 17, size: "max" }).map((all) => all.join(""));
const mutated = (valid) =>
  fc
    .tuple(
      valid,
      fc.nat(40),
      fc.nat(2),
      fc.constantFrom("", "0", "9", ":", "::", ".", "/", "g", "G", "`", "@", "F", " "),
    )
    .map(([text, at, cut, insert]) => text.slice(0, at) + insert + text.slice(at + cut));
const sparseIpv6 = fc
  .array(fc.constantFrom(0, 0, 0, 1, 0xabc, 0xffff), { minLength: 8, maxLength: 8 })
  .map((groups) => groups.map((group) => group.toString(16)).join(":"));

test("takes exactly the IPv4 spellings that node:net takes", () => {
  const texts = fc.oneof(mutated(fc.ipV4()), pieces("0", "1", "25", "255", "256", ".", "."));
  fc.assert(
    fc.property(texts, (text) => (parseIpv4(text) !== undefined) === isIPv4(text)),
    runs(3000),
  );
});

test("takes exactly the IPv6 spellings that node:net takes", () => {
  const texts = fc.oneof(
    mutated(fc.ipV6()),
    mutated(sparseIpv6),
    pieces("0:", "f:", "1", "abcd", ":", "::", "1.2.3.4"),
  );
  fc.assert(
    fc.property(texts, (text) => (parseIpv6(text) !== undefined) === isIPv6(text)),
    runs(5000),
  );
});

test("reads and writes an address as the URL Standard does", () => {
  fc.assert(
    fc.property(fc.oneof(fc.ipV4(), fc.ipV6(), sparseIpv6), (text) => {
      const { hostname } = new URL(`http://${text.includes(":") ? `[${text}]` : text}`);
      expect(formatIp(parseIp(text))).toBe(hostname.replace(/[[\]]/g, ""));
    }),
    runs(2000),
  );
});
