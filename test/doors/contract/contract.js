// The same destinations through every door, with the same verdicts.
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { WebSocketServer } from "ws";
import { createGuard, isRefusal } from "../../../src/index.js";
import { ALLOWED, FORBIDDEN, startSite, stubResolver } from "../../support/servers.js";

async function startBoth(body, options) {
  const site = await startSite((request, response) => {
    const to = new URL(request.url, "http://x").searchParams.get("to");
    response.writeHead(to ? 302 : 200, { "content-type": "text/plain", ...(to && { location: to }) }).end(body);
  }, options);
  new WebSocketServer({ server: site.server }).on("connection", (socket) => socket.send(body, () => socket.close()));
  return site;
}

function guardWith(options) {
  const resolver = stubResolver({ "other.test": [ALLOWED, FORBIDDEN] });
  const guard = createGuard({ allowPrivate: [ALLOWED], resolver, ...options });
  onTestFinished(() => guard.close());
  return guard;
}

const sites = {};
beforeAll(async () => {
  for (const scheme of ["http", "https"]) {
    const tls = scheme === "https";
    const allowed = await startBoth("allowed", { tls });
    // On the same port, so that a connection to the wrong address would be counted.
    sites[scheme] = { allowed, forbidden: await startBoth("forbidden", { tls, host: FORBIDDEN, port: allowed.port }) };
  }
});
const everySite = () => Object.values(sites).flatMap(Object.values);
afterAll(() => Promise.all(everySite().map((site) => site.close())));
beforeEach(() => {
  for (const site of everySite()) site.connections = 0;
});

export function keepsTheContract({ get, schemes = ["http", "https"], ...traits }) {
  const { followsRedirects = true, keepsAlive = true, throwsRefusal = true, connectsOnce = true } = traits;

  async function expectRefusal(guard, url, code) {
    const error = await get(guard, url).then(
      (body) => expect.unreachable(`got "${body}"`),
      (reason) => reason,
    );
    expect(error.cause?.code ?? error.code).toBe(code);
    expect(isRefusal(error)).toBe(throwsRefusal);
    expect(sites.http.forbidden.connections + sites.https.forbidden.connections).toBe(0);
  }

  describe.each(schemes)("over %s", (scheme) => {
    const url = (host, path = "/") => sites[scheme].allowed.url(path, host);

    test("reaches an allowed literal and an allowed name", async () => {
      const guard = guardWith();
      expect([await get(guard, url(ALLOWED)), await get(guard, url("allowed.test"))]).toEqual(["allowed", "allowed"]);
    });

    test("control: reaches the forbidden listener once a rule allows it", async () => {
      expect(await get(guardWith({ allowPrivate: [FORBIDDEN] }), url("forbidden.test"))).toBe("forbidden");
      expect(sites[scheme].forbidden.connections).toBeGreaterThan(0);
    });

    test.each([
      ["a literal", FORBIDDEN, {}, "private-address"],
      ["a mapped literal", `[::ffff:${FORBIDDEN}]`, {}, "private-address"],
      ["a name", "forbidden.test", {}, "private-address"],
      ["mixed answers", "other.test", {}, "private-address"],
      ["a denied address", "forbidden.test", { allowPrivate: true, deny: [FORBIDDEN] }, "denied"],
      ["an unlisted name", "forbidden.test", { allowPrivate: true, only: ["allowed.test"] }, "not-listed"],
      ["another port", FORBIDDEN, { allowPrivate: true, ports: [1] }, "port-not-allowed"],
      ["an unknown name", "unknown.test", {}, "dns-failed"],
    ])("refuses %s", (_, host, options, code) => expectRefusal(guardWith(options), url(host), code));

    if (connectsOnce) {
      test("dials the answer that it judged, though the next one differs", async () => {
        let lookups = 0;
        const resolver = async (name) => (name === "allowed.test" && lookups++ === 0 ? [ALLOWED] : [FORBIDDEN]);
        expect(await get(guardWith({ resolver }), url("allowed.test"))).toBe("allowed");
        await expectRefusal(guardWith({ resolver }), url("allowed.test"), "private-address");
      });
    }

    if (followsRedirects) {
      test.each(["http", "https"])("judges a redirect to %s", async (next) => {
        const via = (site, name) => url(ALLOWED, `/?to=${encodeURIComponent(site.url("/", name))}`);
        const guard = guardWith();
        expect(await get(guard, via(sites[next].allowed, "allowed.test"))).toBe("allowed");
        await expectRefusal(guard, via(sites[next].forbidden), "private-address");
        await expectRefusal(guard, via(sites[next].forbidden, "forbidden.test"), "private-address");
      });
    }

    if (keepsAlive) {
      test("keeps connections alive", async () => {
        const guard = guardWith();
        for (let count = 0; count < 6; count++) await get(guard, url("allowed.test"));
        // undici takes a moment to return a connection to its pool, and may open a second meanwhile.
        expect(sites[scheme].allowed.connections).toBeLessThanOrEqual(2);
      });
    }
  });
}
