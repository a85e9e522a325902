import puppeteer, { type Browser, type HTTPResponse, type Page } from "puppeteer-core";
import { createGuard } from "samehost";
import { createHybridBrowser, launchPlaywright, launchPuppeteer } from "samehost/browser";
import type { Same } from "./same.js";

const browser = await launchPuppeteer(puppeteer, { guard: createGuard(), headless: "shell", userDataDir: "profile" });
const hybrid = createHybridBrowser(puppeteer, { connect: () => puppeteer.connect({ browserWSEndpoint: "" }) });
const { page, response } = await hybrid.open("", { waitUntil: "networkidle0" });

export const types: [
  Same<typeof browser, Browser>,
  Same<typeof page, Page>,
  Same<typeof response, HTTPResponse | null>,
] = [true, true, true];

// @ts-expect-error This is an option of Playwright's.
await launchPuppeteer(puppeteer, { chromiumSandbox: true });
// @ts-expect-error This is the wrong driver.
await launchPlaywright(puppeteer);
