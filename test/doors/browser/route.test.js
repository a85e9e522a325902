// routeUrl opens no socket, so it may be given any address.
import { describe, expect, test } from "vitest";
import { routeUrl } from "../../../src/doors/browser/route.js";
import { ConfigError, createGuard } from "../../../src/index.js";
import { stubResolver } from "../../support/servers.js";

const PUBLIC = "93.184.215.14";
const resolver = stubResolver({
  "public.example": [PUBLIC],
  "xn--mnchen-3ya.example": [PUBLIC],
  "wiki.example": ["10.1.2.3"],
  "mixed.example": [PUBLIC, "10.1.2.3"],
  "fake.example": ["198.18.0.5"],
  "trap.example": ["169.254.169.254"],
  "trap.internal": ["169.254.169.254"],
  "nas.lan": ["192.168.1.9"],
  "fake.lan": ["198.18.0.6"],
  ...Object.fromEntries(["intranet", "a.internal", "a.local", "a.lan", "a.home.arpa"].map((name) => [name, [PUBLIC]])),
});

async function answer(url, options) {
  const routing = await routeUrl(url, {
    guard: createGuard({ resolver, fakeIpRanges: ["198.18.0.0/15"], ...options }),
  });
  return routing.ok ? routing.side : routing.code;
}

describe("by default, and with allowPrivate: true", () => {
  test.each([
    ["https://public.example/", "remote", "remote"],
    [`http://${PUBLIC}/`, "remote", "remote"],
    ["http://[2606:4700::1111]/", "remote", "remote"],
    ["https://fake.example/", "remote", "remote"],
    ["http://10.1.2.3/", "private-address", "local"],
    ["http://[::1]:3000/", "private-address", "local"],
    ["http://198.18.0.5/", "private-address", "local"],
    ["http://localhost:3000/", "private-address", "local"],
    ["http://app.localhost/", "private-address", "local"],
    ["http://wiki.example/", "private-address", "local"],
    ["http://mixed.example/", "private-address", "local"],
    ["http://nas.lan/", "private-address", "local"],
    ["http://fake.lan/", "private-address", "local"],
    // These resolve to a public address here, which says nothing of what they mean on the remote network.
    ["http://intranet/", "private-address", "local"],
    ["http://a.internal/", "private-address", "local"],
    ["http://A.LOCAL./", "private-address", "local"],
    ["http://a.lan/", "private-address", "local"],
    ["http://a.home.arpa/", "private-address", "local"],
    ["http://asleep.local/", "dns-failed", "local"],
    ["http://unknown.example/", "dns-failed", "dns-failed"],
    ["http://169.254.169.254/", "metadata", "metadata"],
    ["http://metadata.google.internal/", "metadata", "metadata"],
    ["http://trap.example/", "metadata", "metadata"],
    ["http://trap.internal/", "metadata", "metadata"],
    ["http://localhost\\@public.example/", "backslash-in-authority", "backslash-in-authority"],
    ["http://127.1/", "non-canonical-ip", "non-canonical-ip"],
    ["file:///etc/passwd", "unsupported-scheme", "unsupported-scheme"],
    [undefined, "invalid-url", "invalid-url"],
  ])("%s is %s, and %s", async (url, strict, permissive) => {
    expect([await answer(url), await answer(url, { allowPrivate: true })]).toEqual([strict, permissive]);
  });
});

test.each([
  ["http://localhost:3000/", { allowPrivate: ["localhost:3000"] }, "local"],
  ["http://localhost:3001/", { allowPrivate: ["localhost:3000"] }, "private-address"],
  ["http://nas.lan/", { allowPrivate: ["192.168.1.0/24"] }, "local"],
  ["http://a.lan/", { allowPrivate: ["192.168.1.0/24"] }, "private-address"],
  ["http://a.lan/", { allowPrivate: ["a.lan"] }, "local"],
  ["http://public.example/", { allowPrivate: ["public.example"] }, "remote"],
  ["http://public.example/", { deny: ["public.example"] }, "denied"],
  ["http://nas.lan/", { allowPrivate: true, deny: ["192.168.1.9"] }, "denied"],
  ["http://nas.lan/", { allowPrivate: true, only: ["public.example"] }, "not-listed"],
  ["http://nas.lan:81/", { allowPrivate: true, ports: [80] }, "port-not-allowed"],
  ["http://unknown.example/", { upstreamProxy: "http://127.0.0.1:9", proxyResolves: true }, "local"],
  ["http://public.example/", { upstreamProxy: "http://127.0.0.1:9", proxyResolves: true }, "remote"],
  ["http://asleep.local/", { upstreamProxy: "http://127.0.0.1:9", proxyResolves: true }, "private-address"],
])("%s with %j is %s", async (url, options, expected) => {
  expect(await answer(url, options)).toBe(expected);
});

test("the answer has the canonical URL", async () => {
  expect(await routeUrl(" HTTPS://München.example:443/a b", { guard: createGuard({ resolver }) })).toEqual({
    ok: true,
    side: "remote",
    url: "https://xn--mnchen-3ya.example/a%20b",
    host: "xn--mnchen-3ya.example",
    port: 443,
  });
});

test.each([
  ["http://public.example/", false, "allowed"],
  ["http://a.lan/", false, "refused"],
  ["http://asleep.local/", true, "allowed"],
])("%s is one decision", async (url, allowPrivate, outcome) => {
  const decisions = [];
  await answer(url, { allowPrivate, onDecision: (decision) => decisions.push(decision) });
  expect(decisions).toMatchObject([{ door: "browser", outcome, host: new URL(url).host }]);
});

test("without a guard the default policy applies", async () => {
  expect(await routeUrl("http://localhost/")).toMatchObject({ ok: false, code: "private-address" });
});

test.each([{ allowPrivate: true }, { guard: {} }])("the options %j are a ConfigError", async (options) => {
  await expect(routeUrl("http://localhost/", options)).rejects.toThrow(ConfigError);
});
