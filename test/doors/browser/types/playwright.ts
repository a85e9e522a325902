import { type Browser, type BrowserContext, chromium, type Page, type Response } from "playwright-core";
import { createGuard } from "samehost";
import { createHybridBrowser, launchPlaywright, launchPlaywrightPersistent, launchPuppeteer } from "samehost/browser";
import type { Same } from "./same.js";

const guard = createGuard();
const browser = await launchPlaywright(chromium, { guard, headless: true });
const context = await launchPlaywrightPersistent(chromium, "profile", { guard, locale: "en-GB" });
const hybrid = createHybridBrowser(chromium, {
  connect: () => chromium.connectOverCDP(""),
  launchOptions: { slowMo: 1 },
});
const { page, response } = await hybrid.open("", { waitUntil: "commit" });

export const types: [
  Same<typeof browser, Browser>,
  Same<typeof context, BrowserContext>,
  Same<typeof page, Page>,
  Same<typeof response, Response | null>,
] = [true, true, true, true];

// @ts-expect-error The guard is the proxy.
await launchPlaywright(chromium, { proxy: { server: "" } });
// @ts-expect-error This is a value of Puppeteer's.
await launchPlaywright(chromium, { headless: "shell" });
// @ts-expect-error So is this.
await hybrid.open("", { waitUntil: "networkidle0" });
// @ts-expect-error This is the wrong driver.
await launchPuppeteer(chromium);
