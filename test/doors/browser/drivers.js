// One face for both drivers, so that each test runs under each.
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { findChromium } from "../../../src/doors/browser/executable.js";
import { launchPlaywright, launchPlaywrightPersistent, launchPuppeteer } from "../../../src/doors/browser/index.js";
import { createGuard } from "../../../src/index.js";
import { available } from "../../support/programs.js";
import { ALLOWED, FORBIDDEN, stubResolver } from "../../support/servers.js";

export const executablePath = findChromium() ?? "chromium";
export const hasChromium = available("Chromium", executablePath);

/** Chromium does not know the test certificate, and WebRTC uses loopback only with a switch and media permission. */
export const TEST_ARGS = [
  "--ignore-certificate-errors",
  "--allow-loopback-in-peer-connection",
  "--use-fake-ui-for-media-stream",
];

/** Arguments for an unguarded Chromium that can reach the test servers and nothing else, DNS included. */
export function confinedArgs(names = {}) {
  const rules = Object.entries(names).map(([name, address]) => `MAP ${name} ${address}`);
  rules.push("MAP * ~NOTFOUND", `EXCLUDE ${ALLOWED}`, `EXCLUDE ${FORBIDDEN}`);
  return [...TEST_ARGS, "--no-sandbox", "--no-proxy-server", `--host-resolver-rules=${rules.join(", ")}`];
}

/** Chromium's own requests reach the proxy too, so every guard gets a resolver that knows only the test names. */
export const testGuard = (options) => createGuard({ allowPrivate: [ALLOWED], resolver: stubResolver(), ...options });

// Whether the sandbox can start depends on the machine, and is not what these tests are about.
const guardedOptions = (options) => ({ guard: testGuard(), args: [...TEST_ARGS, "--no-sandbox"], ...options });
const controlOptions = () => ({ executablePath, args: confinedArgs() });

/** `launch` and `launchUnguarded` give something with `newPage` and `close`. */
export const PLAYWRIGHT = {
  name: "Playwright",
  driver: chromium,
  launch: (options) => launchPlaywright(chromium, guardedOptions(options)),
  launchUnguarded: () => chromium.launch(controlOptions()),
  newContext: (browser, options) => browser.newContext(options),
  connect: (endpoint) => chromium.connectOverCDP(endpoint),
};

export const PERSISTENT = {
  name: "Playwright, persistent",
  launch: (options) => launchPlaywrightPersistent(chromium, "", guardedOptions(options)),
  launchUnguarded: () => chromium.launchPersistentContext("", controlOptions()),
  newContext: (context, options) => context.browser().newContext(options),
};

export const PUPPETEER = {
  name: "Puppeteer",
  driver: puppeteer,
  launch: (options) => launchPuppeteer(puppeteer, guardedOptions(options)),
  launchUnguarded: () => puppeteer.launch({ ...controlOptions(), pipe: true }),
  newContext: (browser, options) => browser.createBrowserContext(options),
  connect: (endpoint) => puppeteer.connect({ browserWSEndpoint: endpoint }),
};

export const LAUNCHERS = [PLAYWRIGHT, PERSISTENT, PUPPETEER];

/** For `expect.poll` and `vi.waitFor`: long, because only a failing test waits it out. */
export const PATIENTLY = { timeout: 25_000, interval: 25 };

export const nextPopup = (page) => new Promise((resolve) => page.once("popup", resolve));

export const textOf = (page) => page.evaluate(() => document.body.textContent);

/** Answers `/redirect?to=URL` with a redirect, `/page?html=...` and `/script?js=...` with just that, and else with "ok". */
export function serveAnything(request, response) {
  const { pathname, searchParams } = new URL(request.url, "http://site.test");
  if (pathname === "/redirect") return response.writeHead(302, { location: searchParams.get("to") }).end();
  if (pathname === "/script") {
    return response.writeHead(200, { "content-type": "text/javascript" }).end(searchParams.get("js"));
  }
  response.writeHead(200, { "content-type": "text/html" }).end(searchParams.get("html") ?? "ok");
}

export const redirectTo = (url) => `/redirect?to=${encodeURIComponent(url)}`;
export const pageWith = (html) => `/page?html=${encodeURIComponent(html)}`;
export const scriptWith = (js) => `/script?js=${encodeURIComponent(js)}`;
