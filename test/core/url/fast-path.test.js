import fc from "fast-check";
import { expect, test } from "vitest";
import { readHost } from "../../../src/core/url/host.js";
import { readAnyTarget, readPlainTarget, readTarget } from "../../../src/core/url/target.js";
import { runs } from "../../support/fuzz.js";
import { urlLike } from "../../support/urls.js";

const label = fc.oneof(
  fc.constantFrom("a", "com", "0", "0x", "1a", "-", "_", "", "A", "xn--a", "xn--ls8h", "axn--a"),
  fc.constantFrom(59, 61, 62, 63, 64).map((length) => "a".repeat(length)),
);
const nearTheLimits = fc
  .tuple(
    fc.constantFrom("http://", "https://", "httpss://", "xhttp://"),
    fc.array(label, { minLength: 1, maxLength: 5 }),
    fc.constantFrom("", "/", "?", "#a", "\\", "@a", "\n", "/\n", "/\x7fa", "/\x1f", "/ü ", `/${"a".repeat(65_520)}`),
  )
  .map(([scheme, labels, rest]) => scheme + labels.join(".") + rest);

test("the shortcut agrees with the general reading", () => {
  let taken = 0;
  const property = fc.property(fc.oneof(urlLike, nearTheLimits), (url) => {
    const target = readPlainTarget(url);
    if (target === undefined) return;
    taken++;
    // Capitals keep the host from a shortcut of its own.
    expect(target).toEqual(readAnyTarget(url, (host) => readHost(host.toUpperCase())));
  });
  fc.assert(property, runs(20_000));
  expect(taken).toBeGreaterThan(runs(300).numRuns);
});

test("the shortcut lets no overlong label or name through", () => {
  const hosts = ["a".repeat(63), "a".repeat(64), "a.".repeat(126).padEnd(253, "a"), "a.".repeat(126).padEnd(254, "a")];
  const read = hosts.map((host) => readTarget(`http://${host}`));
  expect(read.map((target) => target.host?.length ?? target)).toEqual([63, "invalid-host", 253, "invalid-host"]);
});
