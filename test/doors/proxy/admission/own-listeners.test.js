// No socket is opened here.
import { expect, test, vi } from "vitest";
import { parseIp } from "../../../../src/core/address/ip.js";
import { OwnListeners } from "../../../../src/doors/proxy/admission/own-listeners.js";

vi.mock("node:os", () => ({
  networkInterfaces: () => ({ eth0: [{ address: "198.51.100.7" }, { address: "2001:db8::7" }] }),
}));

test.each([
  [
    "127.0.0.1",
    ["127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0", "::", "::ffff:0.0.0.0"],
    ["127.0.0.2", "::1", "198.51.100.7"],
  ],
  ["::1", ["::1", "::"], ["127.0.0.1"]],
  [
    "0.0.0.0",
    ["127.0.0.1", "127.9.9.9", "0.0.0.0", "::ffff:127.0.0.2", "198.51.100.7", "::ffff:198.51.100.7"],
    ["198.51.100.1"],
  ],
  ["::", ["::1", "127.0.0.2", "0.0.0.0", "2001:db8::7", "198.51.100.7"], ["2001:db8::1"]],
])("knows which addresses reach a listener on %s", (address, own, others) => {
  const listeners = new OwnListeners();
  listeners.add({ address, port: 3128 });
  expect([...own, ...others].filter((text) => listeners.has(parseIp(text), 3128))).toEqual(own);
  expect(own.filter((text) => listeners.has(parseIp(text), 3129))).toEqual([]);
});
