import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { ALLOWED } from "../../../support/servers.js";
import {
  ask,
  basic,
  codeOf,
  echoed,
  echoSite,
  eventually,
  head,
  proxyWith,
  rawClient,
  site,
  statusOf,
  tunnelTo,
} from "../support.js";

/** Stops the clock that rates go by, and gives a function that moves it on. */
function stopClock() {
  let now = performance.now();
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  return (ms) => {
    now += ms;
  };
}

const [ONE, TWO] = [basic("one", "p"), basic("two", "p")];
const withClients = (one, policy) =>
  proxyWith(policy, { clients: { one: { password: "p", ...one }, two: { password: "p" } } });

async function inTurn(count, send) {
  const results = [];
  for (let index = 0; index < count; index++) results.push(await send(index));
  return results;
}

test("past its maxConnections a client gets 429, while its open tunnels and other clients go on", async () => {
  const [proxy, echo] = [await withClients({ maxConnections: 2 }), await echoSite()];
  const [first, second] = [await tunnelTo(proxy, echo, ONE), await tunnelTo(proxy, echo, ONE)];
  for (const line of [`CONNECT allowed.test:${echo.port}`, `GET http://allowed.test:${echo.port}/`]) {
    expect(await rawClient(proxy, head(line, ONE)).ended).toMatch(/^HTTP\/1.1 429 .*"client-limit".*Retry-After: 1\r/s);
  }
  expect(await echoed(await tunnelTo(proxy, echo, TWO), "other")).toBe("other");
  expect(await echoed(first, "alive")).toBe("alive");
  second.destroy();
  await eventually(() => tunnelTo(proxy, echo, ONE));
});

test.each(["CONNECT allowed.test:1", "GET http://allowed.test:1/"])(
  "a reset just after %s holds no place",
  async (line) => {
    const [proxy, echo] = [await withClients({ maxConnections: 1 }), await echoSite()];
    stopClock();
    const [{ socket }, ...others] = Array.from({ length: 10 }, () => rawClient(proxy));
    await ask(proxy, line, TWO);
    socket.write(head(line, ONE));
    // A request waits for as long as others keep arriving, and this one's connection closes in that time.
    for (const other of others) {
      other.socket.write(head(line, TWO, "Connection: close"));
      await nextTurn();
      if (other === others[2]) socket.resetAndDestroy();
    }
    await Promise.all(others.map(({ ended }) => ended));
    expect(await echoed(await eventually(() => tunnelTo(proxy, echo, ONE)), "free")).toBe("free");
  },
);

test("a kept connection counts once", async () => {
  const [proxy, origin] = [await withClients({ maxConnections: 1 }), await site()];
  const requests = head(`GET ${origin.url()}`, ONE).repeat(2) + head(`GET ${origin.url()}`, ONE, "Connection: close");
  expect((await rawClient(proxy, requests).ended).match(/ 200 /g)).toHaveLength(3);
});

test("requestsPerSecond allows a second's worth at once, and then that rate", async () => {
  const [proxy, origin, wait] = [await withClients({ requestsPerSecond: 4 }), await site(), stopClock()];
  const get = (count, client) => inTurn(count, async () => statusOf(await ask(proxy, `GET ${origin.url()}`, client)));
  expect(await get(5, ONE)).toEqual([200, 200, 200, 200, 429]);
  expect(await get(5, TWO)).toEqual([200, 200, 200, 200, 200]);
  wait(510);
  expect(await get(3, ONE)).toEqual([200, 200, 429]);
  wait(10_000);
  expect(await get(5, ONE)).toEqual([200, 200, 200, 200, 429]);
});

test("reportOnly for one client leaves the others enforced", async () => {
  const [proxy, origin] = [await withClients({ reportOnly: true }, { only: ["other.test"] }), await site()];
  const get = (client) => ask(proxy, `GET ${origin.url("/", "allowed.test")}`, client);
  expect([statusOf(await get(ONE)), codeOf(await get(TWO))]).toEqual([200, "not-listed"]);
});

test("after ten wrong passwords a source gets one guess a second, and cannot tell a right one in between", async () => {
  const [proxy, origin, wait] = [await withClients(), await site(), stopClock()];
  const get = async (header, localAddress) =>
    statusOf(await ask({ ...proxy, localAddress }, `GET ${origin.url()}`, header));
  const kept = rawClient(proxy, head(`GET ${origin.url()}`, ONE));
  await kept.until("\r\n\r\nok");

  expect(await inTurn(12, (index) => get(basic("one", `guess ${index}`)))).toEqual([...Array(10).fill(407), 429, 429]);
  expect(await ask(proxy, `GET ${origin.url()}`, ONE)).toMatch(/ 429 .*too-many-guesses.*Retry-After/s);
  expect([await get(ONE, ALLOWED), await get(TWO), await get("X: no credentials")]).toEqual([200, 200, 407]);
  kept.socket.write(head(`GET ${origin.url()}`, ONE, "Connection: close"));
  expect((await kept.ended).match(/ 200 /g)).toHaveLength(2);

  wait(1010);
  expect([await get(ONE), await get(basic("one", "more")), await get(basic("one", "yet more"))]).toEqual([
    200, 407, 429,
  ]);
});

test("one stale password, however often it is sent, locks nobody out", async () => {
  const [proxy, origin] = [await withClients(), await site()];
  const get = async (header) => statusOf(await ask(proxy, `GET ${origin.url()}`, header));
  expect(await inTurn(20, () => get(basic("one", "old")))).toEqual(Array(20).fill(407));
  expect(await get(ONE)).toBe(200);
});
