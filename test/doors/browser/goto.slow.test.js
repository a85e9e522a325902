import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { RefusedError } from "../../../src/index.js";
import { ALLOWED, FORBIDDEN, startSite } from "../../support/servers.js";
import {
  hasChromium,
  LAUNCHERS,
  nextPopup,
  PUPPETEER,
  pageWith,
  redirectTo,
  serveAnything,
  testGuard,
  textOf,
} from "./drivers.js";

vi.setConfig({ testTimeout: 90_000 });

const FILE = import.meta.url;
let site, tlsSite, forbidden, localhost, imitator;

beforeAll(async () => {
  site = await startSite(serveAnything);
  tlsSite = await startSite(serveAnything, { tls: true });
  forbidden = await startSite(serveAnything, { host: FORBIDDEN });
  localhost = await startSite(serveAnything, { host: "127.0.0.1" });
  imitator = await startSite((_, response) => {
    response.writeHead(403, { "proxy-status": "samehost; error=destination_ip_prohibited" });
    response.end(`<img src="${forbidden.url()}">not a refusal`);
  });
});

afterAll(() => Promise.all([site, tlsSite, forbidden, localhost, imitator].map((server) => server.close())));

async function expectRefusal(navigation, code) {
  const error = await navigation.then(
    () => "no error",
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(RefusedError);
  expect(error.code).toBe(code);
  expect(JSON.stringify(error, Object.getOwnPropertyNames(error))).not.toContain("secret");
  return error;
}

/** The checks of the string, and the reasons from the proxy. */
async function expectGuarded(pageOrFrame) {
  await expectRefusal(pageOrFrame.goto(FILE), "unsupported-scheme");
  await expectRefusal(pageOrFrame.goto(forbidden.url()), "private-address");
  await expectRefusal(pageOrFrame.goto(`https://forbidden.test:${forbidden.port}/`), "private-address");
}

describe.skipIf(!hasChromium).each(LAUNCHERS)("$name", (launcher) => {
  let browser, page;
  beforeAll(async () => {
    browser = await launcher.launch({ guard: testGuard({ deny: ["other.test"] }) });
    return () => browser.close();
  });
  beforeEach(async () => {
    page = await browser.newPage();
    return () => page.close();
  });

  test("opens what the policy allows, and returns the driver's response", async () => {
    for (const url of [site.url(), tlsSite.url("/", "allowed.test"), site.url(redirectTo(tlsSite.url()))]) {
      expect((await page.goto(url)).status()).toBe(200);
      expect(await textOf(page)).toBe("ok");
    }
  });

  test.each(["http", "https"])("gives the real reason over %s, after redirects too", async (scheme) => {
    const reasons = {
      [FORBIDDEN]: "private-address",
      "forbidden.test": "private-address",
      "forbidden.test.": "private-address",
      "user:secret@forbidden.test": "private-address",
      "[::1]": "private-address",
      "other.test": "denied",
      "unknown.test": "dns-failed",
      "a!b.test": "invalid-host",
    };
    for (const [host, code] of Object.entries(reasons)) {
      const url = `${scheme}://${host}:${forbidden.port}/secret`;
      await expectRefusal(page.goto(url), code);
      await expectRefusal(page.goto(site.url(redirectTo(tlsSite.url(redirectTo(url))))), code);
    }
    expect((await page.goto(site.url())).status()).toBe(200);
  });

  test("the error names the refused host, and has the hint", async () => {
    const navigation = page.goto(site.url(redirectTo(`https://forbidden.test:${forbidden.port}/`)));
    const error = await expectRefusal(navigation, "private-address");
    expect(error.message).toContain(`forbidden.test:${forbidden.port}`);
    expect(error.message).not.toContain(FORBIDDEN);
    expect(error.hint).toContain("allowPrivate");
  });

  test("applies the floor to the string as written", async () => {
    await expectRefusal(page.goto(`http://${ALLOWED}:${site.port}\\@${FORBIDDEN}/`), "backslash-in-authority");
    await expectRefusal(page.goto(`http:${ALLOWED}:${site.port}/`), "missing-authority");
    await expectRefusal(page.goto(site.url("/a\tb")), "control-character");
    await expectRefusal(page.goto("view-source:http://other.test/"), "denied");
    await expectRefusal(page.goto("/etc/passwd"), "invalid-url");
    await expectRefusal(page.goto(undefined), "invalid-url");
  });

  test("refuses the schemes that never meet the proxy", async () => {
    const urls = [FILE, ` FILE${FILE.slice(4)}`, `fi\nle${FILE.slice(4)}`, "chrome://version", "about:version"];
    const others = [
      "devtools://devtools/",
      "javascript:1",
      "filesystem:file:///temporary/",
      "view-source:about:version",
    ];
    for (const url of [...urls, ...urls.map((inner) => `view-source:${inner}`), ...others]) {
      await expectRefusal(page.goto(url), "unsupported-scheme");
    }
    expect(page.url()).toBe("about:blank");
  });

  test("opens data:, about:blank and the source of an allowed page", async () => {
    await page.goto("data:text/html,<p>see http://other.test/</p>");
    expect(await textOf(page)).toBe("see http://other.test/");
    await page.goto("about:blank");
    expect(await textOf(page)).toBe("");
    await page.goto(`view-source:${site.url(pageWith("<b>bold</b>"))}`);
    expect(await textOf(page)).toContain("<b>bold</b>");
    await expectRefusal(page.goto(`view-source:${forbidden.url()}`), "private-address");
  });

  test("a refused image or frame, or a site's own 403, is no refusal of the page", async () => {
    const html = `<img src="${forbidden.url()}"><iframe src="${forbidden.url()}"></iframe>`;
    expect((await page.goto(site.url(pageWith(html)))).status()).toBe(200);
    expect((await page.goto(imitator.url())).status()).toBe(403);
  });

  test("an allowed host that is down is an error, and no refusal", async () => {
    const down = await startSite();
    await down.close();
    for (const url of [down.url(), down.url().replace("http", "https")]) {
      const error = await page.goto(url).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(Error);
      expect(error).not.toBeInstanceOf(RefusedError);
    }
  });

  test("pages that navigate at once each get their own result", async () => {
    const [second, third] = [await browser.newPage(), await browser.newPage()];
    await Promise.all([
      expectRefusal(page.goto("https://unknown.test/"), "dns-failed"),
      expectRefusal(second.goto("https://forbidden.test/"), "private-address"),
      expect(third.goto(tlsSite.url()).then((response) => response.status())).resolves.toBe(200),
    ]);
    await Promise.all([second.close(), third.close()]);
  });

  test("guards frames, even after removeAllListeners", async () => {
    page.removeAllListeners("frameattached");
    await page.goto(site.url(pageWith(`<iframe src="${site.url("/", "allowed.test")}"></iframe>`)));
    expect(page.frames()).toHaveLength(2);
    await expectGuarded(page.frames()[1]);
    await expectGuarded(page.mainFrame());
  });

  test("guards a popup from the moment that it is announced", async () => {
    await page.goto(site.url());
    const first = new Promise((resolve) => page.once("popup", (popup) => resolve(popup.goto(FILE))));
    const [popup] = await Promise.all([
      nextPopup(page),
      expectRefusal(first, "unsupported-scheme"),
      page.evaluate(() => void open()),
    ]);
    await expectGuarded(popup);
    await popup.close();
  });

  test("guards new contexts, and refuses one with a proxy of its own", async () => {
    const context = await launcher.newContext(browser);
    await expectGuarded(await context.newPage());
    await context.close();
    const proxies =
      launcher === PUPPETEER
        ? [{ proxyServer: "direct://" }, { proxyBypassList: ["*"] }]
        : [{ proxy: { server: "http://127.0.0.1:9", bypass: "*" } }];
    for (const options of proxies) {
      await expect(launcher.newContext(browser, options)).rejects.toMatchObject({ name: "ConfigError" });
    }
  });

  if (launcher.name === "Playwright") {
    test("browser.newPage takes no proxy either", async () => {
      const options = { proxy: { server: "http://127.0.0.1:9" } };
      await expect(browser.newPage(options)).rejects.toMatchObject({ name: "ConfigError" });
    });
  } else {
    test("guards the page that is open at launch", async () => {
      await expectGuarded((await browser.pages())[0]);
    });
  }

  if (launcher === PUPPETEER) {
    test("guards a page that comes from a target", async () => {
      await page.goto(site.url("/wanted"));
      await expectGuarded(await (await browser.waitForTarget((target) => target.url().endsWith("/wanted"))).asPage());
    });
  } else {
    test("a relative URL is checked with its baseURL", async () => {
      const [web, files] = await Promise.all(
        [site.url(), FILE].map((baseURL) => launcher.newContext(browser, { baseURL })),
      );
      const webPage = await web.newPage();
      expect((await webPage.goto("other.test")).url()).toBe(site.url("/other.test"));
      await expectRefusal(webPage.goto("//other.test/"), "denied");
      await expectRefusal((await files.newPage()).goto("/etc/passwd"), "unsupported-scheme");
      await Promise.all([web.close(), files.close()]);
    });
  }
});

describe.skipIf(!hasChromium).each(LAUNCHERS)("$name with allowPrivate: true", (launcher) => {
  test("opens localhost, and holds the floor", async ({ onTestFinished }) => {
    const browser = await launcher.launch({ guard: testGuard({ allowPrivate: true, deny: [FORBIDDEN] }) });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const before = localhost.connections;
    expect((await page.goto(localhost.url("/", "localhost"))).status()).toBe(200);
    expect(localhost.connections).toBeGreaterThan(before);
    if (launcher !== PUPPETEER) expect((await page.goto(`localhost:${localhost.port}/`)).status()).toBe(200);

    for (const host of [FORBIDDEN, "0x7f.3", "[::ffff:127.0.0.3]", "forbidden.test"]) {
      const url = forbidden.url("/", host);
      await expectRefusal(page.goto(url), "denied");
      await expectRefusal(page.goto(localhost.url(redirectTo(url), "localhost")), "denied");
    }
    await page.goto(localhost.url(pageWith(`<img src="${forbidden.url()}">`), "localhost"));
    expect(forbidden.connections).toBe(0);
  });
});
