import { createSocket } from "node:dgram";
import { once } from "node:events";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { closePage } from "../../../src/doors/browser/visit.js";
import { FORBIDDEN, startSite } from "../../support/servers.js";
import { hasChromium, LAUNCHERS, PATIENTLY, PLAYWRIGHT, PUPPETEER, serveAnything, testGuard } from "./drivers.js";
import { LEAKS } from "./leaks.js";

vi.setConfig({ testTimeout: 90_000 });

/** A forbidden port that counts TCP connections and UDP packets. */
async function startListener() {
  const site = await startSite(undefined, { host: FORBIDDEN });
  const udp = createSocket("udp4");
  let packets = 0;
  udp.on("message", () => packets++);
  await once(udp.bind(site.port, FORBIDDEN), "listening");
  return {
    port: site.port,
    address: `${FORBIDDEN}:${site.port}`,
    firstPacket: once(udp, "message"),
    counts: () => ({ connections: site.connections, packets }),
    close: () => Promise.all([site.close(), once(udp.close(), "close")]),
  };
}

const NOTHING = { connections: 0, packets: 0 };

describe.skipIf(!hasChromium).each(LAUNCHERS)("$name", (launcher) => {
  const refusedPorts = new Set();
  const listeners = [];
  const watched = {};
  let site, guarded, unguarded;

  beforeAll(async () => {
    site = await startSite(serveAnything);
    const onDecision = ({ outcome, host, port }) =>
      outcome === "refused" && host === FORBIDDEN && refusedPorts.add(port);
    guarded = await launcher.launch({ guard: testGuard({ onDecision }) });
    unguarded = await launcher.launchUnguarded();
  });

  afterAll(async () => {
    await Promise.all([guarded?.close(), unguarded?.close()]);
    await Promise.all([site, ...listeners].map((server) => server.close()));
  });

  const lacks = { profile: launcher === PLAYWRIGHT, playwright: launcher === PUPPETEER };
  const leaks = LEAKS.filter(({ needs }) => !lacks[needs]);

  test.each(leaks)("$name reaches the listener only when unguarded", async ({ name, run, udp, dropped }) => {
    const [forbidden, control] = [await startListener(), await startListener()];
    listeners.push(forbidden, control);
    watched[name] = forbidden;

    // The guarded page must be seen to try: the proxy refuses it or, for UDP, which no proxy carries, it gives up.
    const page = await guarded.newPage();
    const attempt = await run(page, site, forbidden.address);
    if (udp) await Promise.race([attempt.givenUp, forbidden.firstPacket]);
    else if (!dropped) await expect.poll(() => refusedPorts.has(forbidden.port), PATIENTLY).toBe(true);

    const controlPage = await unguarded.newPage();
    await run(controlPage, site, control.address);
    await expect.poll(() => control.counts()[udp ? "packets" : "connections"], PATIENTLY).toBeGreaterThan(0);

    expect(forbidden.counts()).toEqual(NOTHING);
    // With no sign to wait for, the page stays open for the last test to count.
    await Promise.all([dropped || closePage(page), closePage(controlPage)]);
  });

  test("nothing arrives late, up to the browser's exit", async () => {
    await guarded.close();
    expect(Object.entries(watched).map(([name, listener]) => [name, listener.counts()])).toEqual(
      leaks.map(({ name }) => [name, NOTHING]),
    );
  });
});
