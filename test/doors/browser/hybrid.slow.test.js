import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { createHybridBrowser } from "../../../src/doors/browser/index.js";
import { ConfigError } from "../../../src/index.js";
import { ALLOWED, FORBIDDEN, startSite, stubResolver } from "../../support/servers.js";
import {
  confinedArgs,
  executablePath,
  hasChromium,
  nextPopup,
  PATIENTLY,
  PLAYWRIGHT,
  PUPPETEER,
  pageWith,
  redirectTo,
  serveAnything,
  testGuard,
  textOf,
} from "./drivers.js";

vi.setConfig({ testTimeout: 90_000 });

/** The "cloud": a second Chromium, for which every name that it knows is our site. */
const REMOTE_NAMES = ["public.test", "allowed.test", "forbidden.test", "denied.test", "a.internal"];
const requests = [];
let site, forbidden, cloud;

/**
 * A hybrid browser that counts what it starts. The public address is for routing only: the resolver forgets it
 * before the local browser starts, so that no proxy could be given it.
 */
function setUp({ driver, connect }, onTestFinished, { failures = 0 } = {}) {
  const started = { remote: [], local: [] };
  const [early, late] = [stubResolver({ "public.test": ["93.184.215.14"] }), stubResolver()];
  let resolver = early;
  const counting = new Proxy(driver, {
    get(_, key) {
      if (key !== "launch") return driver[key].bind(driver);
      return async (options) => {
        resolver = late;
        started.local.push(await driver.launch(options));
        return started.local.at(-1);
      };
    },
  });
  const hybrid = createHybridBrowser(counting, {
    guard: testGuard({ deny: ["denied.test"], resolver: (name) => resolver(name) }),
    launchOptions: { args: ["--no-sandbox"], ...(driver === PLAYWRIGHT.driver && { chromiumSandbox: false }) },
    async connect() {
      if (failures-- > 0) throw new Error("no capacity");
      started.remote.push(await connect(cloud.wsEndpoint()));
      return started.remote.at(-1);
    },
  });
  onTestFinished(() => hybrid.close());
  requests.length = 0;
  return { hybrid, started };
}

const publicUrl = (path) => site.url(path, "public.test");
const cloudPages = async () => {
  const session = await cloud.target().createCDPSession();
  const { targetInfos } = await session.send("Target.getTargets");
  return targetInfos.filter(({ type }) => type === "page").length;
};
const isConnected = (browser) => browser.connected ?? browser.isConnected();

describe.skipIf(!hasChromium)("with a remote Chromium", () => {
  beforeAll(async () => {
    site = await startSite((request, response) => {
      requests.push({
        host: request.headers.host,
        url: request.url,
        isRemote: request.headers["user-agent"] === "cloud",
      });
      serveAnything(request, response);
    });
    forbidden = await startSite(undefined, { host: FORBIDDEN });
    const args = [
      ...confinedArgs(Object.fromEntries(REMOTE_NAMES.map((name) => [name, ALLOWED]))),
      "--user-agent=cloud",
    ];
    cloud = await PUPPETEER.driver.launch({ executablePath, args });
  });

  afterAll(() => Promise.all([cloud?.close(), site.close(), forbidden.close()]));

  describe.each([PLAYWRIGHT, PUPPETEER])("$name", (launcher) => {
    test("opens each URL on its side, and starts each side once, on first need", async ({ onTestFinished }) => {
      const { hybrid, started } = setUp(launcher, onTestFinished);
      const pagesBefore = await cloudPages();
      for (const url of [forbidden.url(), site.url("/", "unknown.test"), site.url("/", "denied.test"), "file:///"]) {
        await expect(hybrid.open(url)).rejects.toMatchObject({ name: "RefusedError" });
      }
      expect(started).toEqual({ remote: [], local: [] });

      const [remote] = await Promise.all([
        hybrid.open(`HTTP://PUBLIC.test:${site.port}/a b`),
        hybrid.open(publicUrl()),
      ]);
      expect([remote.side, remote.response.status(), await textOf(remote.page)]).toEqual(["remote", 200, "ok"]);
      expect(started.local).toHaveLength(0);

      const [local] = await Promise.all([hybrid.open(site.url("/b", "allowed.test")), hybrid.open(site.url())]);
      expect([local.side, await textOf(local.page)]).toEqual(["local", "ok"]);
      expect([started.remote.length, started.local.length]).toEqual([1, 1]);
      expect(requests).toContainEqual({ host: `public.test:${site.port}`, url: "/a%20b", isRemote: true });
      expect(requests).toContainEqual({ host: `allowed.test:${site.port}`, url: "/b", isRemote: false });
      expect(requests.filter(({ host, isRemote }) => host.startsWith("public.test") !== isRemote)).toEqual([]);

      await expect(hybrid.open(site.url(redirectTo(forbidden.url())))).rejects.toMatchObject({
        code: "private-address",
      });
      expect(forbidden.connections).toBe(0);

      await hybrid.close();
      expect([...started.remote, ...started.local].map(isConnected)).toEqual([false, false]);
      await expect.poll(cloudPages, PATIENTLY).toBe(pagesBefore);
      await expect(hybrid.open(site.url())).rejects.toThrow("closed");
    });

    test("refuses a remote page that lands where it may not", async ({ onTestFinished }) => {
      const { hybrid, started } = setUp(launcher, onTestFinished);
      const pagesBefore = await cloudPages();
      for (const [name, code] of [
        ["forbidden.test", "private-address"],
        ["allowed.test", "private-address"],
        ["denied.test", "denied"],
        ["a.internal", "dns-failed"],
        ["unreachable.test", "dns-failed"],
      ]) {
        await expect(hybrid.open(publicUrl(redirectTo(site.url("/", name))))).rejects.toMatchObject({ code });
      }
      const detour = publicUrl(redirectTo(site.url(redirectTo(publicUrl()), "denied.test")));
      await expect(hybrid.open(detour)).rejects.toMatchObject({ code: "denied" });
      await expect.poll(cloudPages, PATIENTLY).toBe(pagesBefore);
      expect(started.local).toHaveLength(0);
      // The limit that the docs state: the remote browser had made the request by then.
      expect(requests).toContainEqual({ host: `forbidden.test:${site.port}`, url: "/", isRemote: true });
    });

    test("a remote page's goto sends nothing private to the remote side", async ({ onTestFinished }) => {
      const { page } = await setUp(launcher, onTestFinished).hybrid.open(publicUrl());
      for (const [url, code] of [
        [site.url("/", "allowed.test"), "private-address"],
        [site.url("/", "denied.test"), "denied"],
        [site.url("/", "user@public.test"), "userinfo"],
        [import.meta.url, "unsupported-scheme"],
      ]) {
        await expect(page.goto(url)).rejects.toMatchObject({ code });
      }
      expect(requests.filter(({ host }) => !host.startsWith("public.test"))).toEqual([]);
      expect((await page.goto(publicUrl(redirectTo(publicUrl("/next"))))).url()).toBe(publicUrl("/next"));

      const landing = page.goto(publicUrl(redirectTo(site.url("/", "denied.test"))));
      await expect(landing).rejects.toMatchObject({ code: "denied" });
      expect(page.url()).toBe("about:blank");
    });

    test("a remote page, frame or popup that moves by itself is blanked", async ({ onTestFinished }) => {
      const { hybrid } = setUp(launcher, onTestFinished);
      const denied = site.url("/", "denied.test");
      const { page } = await hybrid.open(publicUrl(pageWith(`<iframe src="${denied}"></iframe>`)));
      await expect.poll(() => page.frames()[1].url(), PATIENTLY).toBe("about:blank");

      const [popup] = await Promise.all([nextPopup(page), page.evaluate((url) => void open(url), publicUrl())]);
      await expect(popup.goto(denied)).rejects.toMatchObject({ code: "denied" });
      for (const moving of [popup, page]) {
        await moving.evaluate((url) => void setTimeout(() => location.assign(url)), denied);
        await expect.poll(() => moving.url(), PATIENTLY).toBe("about:blank");
      }
    });

    if (launcher === PLAYWRIGHT) {
      test("a remote page's request, which would leave from this machine, is off", async ({ onTestFinished }) => {
        const { page } = await setUp(launcher, onTestFinished).hybrid.open(publicUrl());
        for (const method of ["fetch", "get", "head", "post", "put", "patch", "delete"]) {
          await expect(page.request[method](forbidden.url())).rejects.toThrow("guard.fetch");
          await expect(page.context().request[method](forbidden.url())).rejects.toThrow("guard.fetch");
        }
      });

      test("no remote page is given if Playwright's private request method is gone", async ({ onTestFinished }) => {
        const { hybrid } = setUp(launcher, onTestFinished);
        const { page } = await hybrid.open(publicUrl());
        const [own, shared] = [page.request, Object.getPrototypeOf(page.request)];
        const { _innerFetch } = shared;
        onTestFinished(() => void Object.assign(shared, { _innerFetch }));
        for (const owner of [own, shared]) delete owner._innerFetch;
        await expect(hybrid.open(publicUrl())).rejects.toThrow("_innerFetch");
      });

      test("a remote page's route.fetch is off too", async ({ onTestFinished }) => {
        const listener = await startSite(undefined, { host: FORBIDDEN });
        onTestFinished(listener.close);
        const fetchInRoute = async (page) => {
          await page.route("**/routed", async (route) => {
            const body = await route.fetch({ url: listener.url() }).then(() => "fetched", String);
            await route.fulfill({ contentType: "text/plain", body });
          });
          return (await page.goto(publicUrl("/routed"))).text();
        };
        const { hybrid, started } = setUp(launcher, onTestFinished);
        expect(await fetchInRoute((await hybrid.open(publicUrl())).page)).toContain("guard.fetch");
        expect(listener.connections).toBe(0);

        expect(await fetchInRoute(await started.remote[0].newPage())).toBe("fetched");
        expect(listener.connections).toBe(1);
      });

      test("opens pages after the caller has closed a page's context", async ({ onTestFinished }) => {
        const { hybrid, started } = setUp(launcher, onTestFinished);
        await (await hybrid.open(site.url())).page.context().close();
        const [first, second] = await Promise.all([hybrid.open(site.url()), hybrid.open(site.url())]);
        expect(await textOf(first.page)).toBe("ok");
        expect(second.page.context()).toBe(first.page.context());
        expect(started.local).toHaveLength(1);
      });
    }

    test("connects again after a failure, and after the connection is lost", async ({ onTestFinished }) => {
      const { hybrid, started } = setUp(launcher, onTestFinished, { failures: 1 });
      await expect(hybrid.open(publicUrl())).rejects.toThrow("no capacity");
      await (await hybrid.open(publicUrl())).page.close();
      await (launcher === PUPPETEER ? started.remote[0].disconnect() : started.remote[0].close());
      expect((await hybrid.open(publicUrl())).side).toBe("remote");
      expect(started.remote).toHaveLength(2);
    });

    test("closing while a page opens leaves none in the remote browser", async ({ onTestFinished }) => {
      const { hybrid, started } = setUp(launcher, onTestFinished);
      const pagesBefore = await cloudPages();
      await (await hybrid.open(publicUrl())).page.close();
      const context = started.remote[0].contexts?.()[0] ?? started.remote[0];
      const newPage = context.newPage.bind(context);
      context.newPage = async () => {
        const page = await newPage();
        hybrid.close();
        await new Promise(setImmediate);
        return page;
      };
      const error = await hybrid.open(publicUrl()).catch((thrown) => thrown);
      await hybrid.close();
      await expect.poll(cloudPages, PATIENTLY).toBe(pagesBefore);
      expect(error.message).toBe("The hybrid browser is closed.");
    });

    test("closing during a start leaves no browser", async ({ onTestFinished }) => {
      const { hybrid, started } = setUp(launcher, onTestFinished);
      const opening = expect(hybrid.open(site.url())).rejects.toThrow("closed");
      await new Promise(setImmediate);
      await hybrid.close();
      await opening;
      expect(started.local.map(isConnected)).toEqual([false]);
    });
  });
});

describe.each([PLAYWRIGHT, PUPPETEER])("$name", ({ driver }) => {
  const connect = async () => "not a browser";
  test.each([
    {},
    { connect: "ws://127.0.0.1:9" },
    { connect, remote: true },
    { connect, guard: {} },
    { connect, launchOptions: { args: ["--no-proxy-server"] } },
    { connect, launchOptions: { guard: testGuard() } },
    { connect, launchOptions: null },
  ])("throws a ConfigError at once for bad options (%#)", (options) => {
    expect(() => createHybridBrowser(driver, options)).toThrow(ConfigError);
  });
});
