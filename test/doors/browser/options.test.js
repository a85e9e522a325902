import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { firefox } from "playwright-core";
import { afterAll, afterEach, describe, expect, test, vi } from "vitest";
import { findChromium } from "../../../src/doors/browser/executable.js";
import { launchPlaywright, launchPlaywrightPersistent, launchPuppeteer } from "../../../src/doors/browser/index.js";
import { ConfigError } from "../../../src/index.js";
import { LAUNCHERS, PERSISTENT, PLAYWRIGHT, PUPPETEER, testGuard } from "./drivers.js";

// With this path no browser starts, even if a check is broken. The driver's complaint shows that the checks passed.
const MISSING = "/nonexistent/chromium";
const failureOf = (launcher, options) =>
  launcher.launch({ executablePath: MISSING, ...options }).catch((error) => error);

async function expectConfigError(launcher, options, message) {
  const error = await failureOf(launcher, options);
  expect(error).toBeInstanceOf(ConfigError);
  expect(error.message).toMatch(message);
  expect(error.message).not.toContain("secret");
}

afterEach(() => vi.unstubAllEnvs());

describe.each(LAUNCHERS)("$name", (launcher) => {
  test.each([
    "--proxy-server=http://user:secret@127.0.0.1:9",
    "-proxy-server=127.0.0.1:9",
    " --no-proxy-server\n",
    "--NO-Proxy-Server",
    "/no-proxy-server",
    "--proxy-bypass-list=*",
    "--proxy-pac-url=http://127.0.0.1:9/secret",
    "--proxy-auto-detect",
    "--host-resolver-rules=MAP * 127.0.0.3",
    "--host-rules=MAP * 127.0.0.3",
    "--webrtc-ip-handling-policy=default",
    "--force-webrtc-ip-handling-policy",
    "--remote-debugging-port=0",
    "-remote-debugging-address=127.0.0.1",
    "--",
    "--single-argument",
    "--app=file:///secret",
    "file:///secret",
    "/etc/secret",
    7,
  ])("refuses the argument %j", (argument) =>
    expectConfigError(launcher, { args: ["--lang=en", argument] }, /^args: item 2/),
  );

  test.each([
    [{ args: "--no-proxy-server" }, /^args: must be a list/],
    [{ proxy: { server: "http://127.0.0.1:9", password: "secret" } }, /^proxy: .*upstreamProxy/],
    [{ ignoreDefaultArgs: ["--proxy-bypass-list=<-loopback>"] }, /^ignoreDefaultArgs: /],
    [{ ignoreDefaultArgs: ["--webrtc-ip-handling-policy=disable_non_proxied_udp"] }, /^ignoreDefaultArgs: /],
    [{ ignoreDefaultArgs: ["--remote-debugging-pipe"] }, /^ignoreDefaultArgs: /],
    [{ ignoreDefaultArgs: 1 }, /^ignoreDefaultArgs: /],
    [{ env: { CHROME_EXTRA_FLAGS: "--lang=en '--no-proxy-server'" } }, /CHROME_EXTRA_FLAGS/],
    [{ env: { CHROMIUM_FLAGS: "--remote-debugging-port=0" } }, /CHROMIUM_FLAGS/],
    [{ guard: { allowPrivate: true } }, /^guard: /],
    [{ deny: ["example.com"] }, /^deny: belongs to the guard/],
  ])("refuses %j", (options, message) => expectConfigError(launcher, options, message));

  test("refuses switches in the inherited environment", () => {
    vi.stubEnv("CHROME_EXTRA_FLAGS_STABLE", "--proxy-auto-detect");
    return expectConfigError(launcher, {}, /CHROME_EXTRA_FLAGS_STABLE/);
  });

  test.each([
    { args: ["--window-size=800,600", "--user-agent=a --no-proxy-server", "--app-shell-user=a"] },
    { ignoreDefaultArgs: ["--enable-automation"] },
    { env: { CHROME_EXTRA_FLAGS: "--lang=en" } },
    { proxy: undefined, clientCertificates: [] },
  ])("leaves %j to the driver", async (options) => {
    expect((await failureOf(launcher, options)).message).toContain(MISSING);
  });
});

describe.each([PLAYWRIGHT, PERSISTENT])("$name", (launcher) => {
  test.each([
    { ignoreDefaultArgs: true },
    { clientCertificates: [{ origin: "https://allowed.test", passphrase: "secret" }] },
    { socksProxyPort: 9 },
    { cdpPort: 0 },
    { userDataDir: "profile" },
  ])("refuses %j", (options) => expectConfigError(launcher, options, new RegExp(`^${Object.keys(options)}: `)));

  test("refuses to start on a Selenium grid", () => {
    vi.stubEnv("SELENIUM_REMOTE_URL", "http://127.0.0.1:9/secret");
    return expectConfigError(launcher, {}, /^SELENIUM_REMOTE_URL/);
  });
});

test.each([{ pipe: false }, { debuggingPort: 0 }, { browser: "firefox" }, { protocol: "webDriverBiDi" }])(
  "Puppeteer refuses %j",
  (options) => expectConfigError(PUPPETEER, options, new RegExp(`^${Object.keys(options)}: `)),
);

test.each([
  ["Firefox", () => launchPlaywright(firefox), /Playwright's chromium/],
  ["Puppeteer as Playwright", () => launchPlaywright(PUPPETEER.driver), /Playwright's chromium/],
  ["Playwright as Puppeteer", () => launchPuppeteer(PLAYWRIGHT.driver), /puppeteer-core/],
  ["no driver", () => launchPuppeteer(), /puppeteer-core/],
  ["no profile", () => launchPlaywrightPersistent(PLAYWRIGHT.driver, { executablePath: MISSING }), /^userDataDir/],
  ["a string as options", () => launchPuppeteer(PUPPETEER.driver, "headless"), /must be an object/],
  ["a guard as options", () => launchPuppeteer(PUPPETEER.driver, testGuard()), /{ guard }/],
])("%s is a ConfigError", async (_, launch, message) => {
  await expect(launch()).rejects.toMatchObject({ name: "ConfigError", message: expect.stringMatching(message) });
});

describe("finding Chromium", () => {
  const folder = mkdtempSync(join(tmpdir(), "samehost-path-"));
  const [program, plainFile] = [join(folder, "google-chrome"), join(folder, "chromium")];
  writeFileSync(plainFile, "");
  writeFileSync(program, "");
  chmodSync(program, 0o755);
  afterAll(() => rmSync(folder, { recursive: true }));

  test("PATH gives the first program with a known name", () => {
    expect(findChromium({ PATH: `/nonexistent:${folder}` })).toBe(program);
  });

  test("a relative entry of PATH is ignored", () => {
    expect(findChromium({ PATH: relative(".", folder) })).toBeUndefined();
  });

  test("SAMEHOST_CHROMIUM comes before PATH, and must be a program", () => {
    expect(findChromium({ SAMEHOST_CHROMIUM: process.execPath, PATH: folder })).toBe(process.execPath);
    expect(() => findChromium({ SAMEHOST_CHROMIUM: plainFile, PATH: folder })).toThrow(ConfigError);
  });

  test.each(LAUNCHERS)("the option comes before SAMEHOST_CHROMIUM in $name", async (launcher) => {
    vi.stubEnv("SAMEHOST_CHROMIUM", plainFile);
    expect((await failureOf(launcher, {})).message).toContain(MISSING);
    await expectConfigError(launcher, { executablePath: undefined }, /^SAMEHOST_CHROMIUM/);
  });
});
