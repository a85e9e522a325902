// These read /proc, to see the processes and ports as they really are.
import { existsSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { launchPlaywrightPersistent } from "../../../src/doors/browser/index.js";
import { FORBIDDEN, startSite } from "../../support/servers.js";
import {
  hasChromium,
  LAUNCHERS,
  PATIENTLY,
  PERSISTENT,
  PLAYWRIGHT,
  PUPPETEER,
  redirectTo,
  serveAnything,
  testGuard,
} from "./drivers.js";

vi.setConfig({ testTimeout: 90_000 });

function linkOf(path) {
  try {
    return readlinkSync(path);
  } catch {
    return "closed since it was listed";
  }
}

/** How many TCP ports a process listens on. */
function listeningPorts(pid = process.pid) {
  const files = readdirSync(`/proc/${pid}/fd`).map((fd) => linkOf(`/proc/${pid}/fd/${fd}`));
  return ["/proc/net/tcp", "/proc/net/tcp6"]
    .filter(existsSync)
    .flatMap((table) => readFileSync(table, "utf8").split("\n"))
    .map((row) => row.trim().split(/\s+/))
    .filter((columns) => columns[3] === "0A" && files.includes(`socket:[${columns[9]}]`)).length;
}

function browserSession(launcher, browser) {
  if (launcher === PUPPETEER) return browser.target().createCDPSession();
  return (launcher === PERSISTENT ? browser.browser() : browser).newBrowserCDPSession();
}

async function pidOf(launcher, browser) {
  const { processInfo } = await (await browserSession(launcher, browser)).send("SystemInfo.getProcessInfo");
  return processInfo.find(({ type }) => type === "browser").id;
}

describe.skipIf(!hasChromium || process.platform !== "linux").each(LAUNCHERS)("$name", (launcher) => {
  test("has one port, the proxy's, which closes with the browser", async () => {
    const browser = await launcher.launch();
    const ports = { node: listeningPorts(), chromium: listeningPorts(await pidOf(launcher, browser)) };
    await browser.close();
    expect(ports).toEqual({ node: 1, chromium: 0 });
    expect(listeningPorts()).toBe(0);
    await browser.close();
  });

  test("a crash closes the proxy", async () => {
    const browser = await launcher.launch();
    for (const event of ["disconnected", "close"]) browser.removeAllListeners(event);
    process.kill(await pidOf(launcher, browser), "SIGKILL");
    await expect.poll(() => listeningPorts(), PATIENTLY).toBe(0);
    await browser.close();
  });

  test("a failed launch closes the proxy", async () => {
    await expect(launcher.launch({ executablePath: "/bin/false" })).rejects.toThrow();
    expect(listeningPorts()).toBe(0);
  });

  test("a context that was given no proxy over raw CDP reaches nothing", async ({ onTestFinished }) => {
    const forbidden = await startSite(undefined, { host: FORBIDDEN });
    onTestFinished(forbidden.close);
    const connectionsFrom = async (browser) => {
      const session = await browserSession(launcher, browser);
      const { browserContextId } = await session.send("Target.createBrowserContext", { proxyServer: "direct://" });
      const { targetId } = await session.send("Target.createTarget", { url: forbidden.url("/x"), browserContextId });
      // The title changes once the page, or the error page, is there.
      const title = async () => (await session.send("Target.getTargetInfo", { targetId })).targetInfo.title;
      await expect.poll(title, PATIENTLY).toContain(FORBIDDEN);
      await browser.close();
      return forbidden.connections;
    };
    expect(await connectionsFrom(await launcher.launch())).toBe(0);
    expect(await connectionsFrom(await launcher.launchUnguarded())).toBeGreaterThan(0);
  });
});

describe.skipIf(!hasChromium)("the caller's own options", () => {
  test("a persistent profile keeps its cookies", async ({ onTestFinished }) => {
    const profile = mkdtempSync(join(tmpdir(), "samehost-profile-"));
    const site = await startSite((request, response) => {
      response.writeHead(200, { "set-cookie": "seen=1; max-age=600" }).end(request.headers.cookie ?? "none");
    });
    onTestFinished(() => site.close().then(() => rmSync(profile, { recursive: true, maxRetries: 5 })));
    const visit = async () => {
      const options = { guard: testGuard(), baseURL: site.url(), chromiumSandbox: false };
      const context = await launchPlaywrightPersistent(PLAYWRIGHT.driver, profile, options);
      const text = await (await context.pages()[0].goto("/")).text();
      await context.close();
      return text;
    };
    expect([await visit(), await visit()]).toEqual(["none", "seen=1"]);
  });

  test("Puppeteer's targetFilter and networkEnabled still apply", async ({ onTestFinished }) => {
    const targetFilter = vi.fn(() => true);
    const browser = await PUPPETEER.launch({ targetFilter, networkEnabled: false });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    expect(targetFilter.mock.calls.flat()).toContain(page.target());
    const site = await startSite(serveAnything);
    onTestFinished(site.close);
    // With no request events at all, this also shows that a late one cannot cost the reason.
    const direct = ["http://forbidden.test/", "https://forbidden.test/"];
    for (const url of [...direct, ...direct.map((target) => site.url(redirectTo(target)))]) {
      await expect(page.goto(url)).rejects.toMatchObject({ code: "private-address" });
    }
  });
});
