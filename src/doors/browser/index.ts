export type { Side } from "../../core/verdict/side.js";
export { createHybridBrowser, type HybridBrowser, type HybridOptions, type OpenedPage } from "./hybrid.js";
export { launchPlaywright, launchPlaywrightPersistent } from "./playwright.js";
export { launchPuppeteer } from "./puppeteer.js";
export { type Routing, routeUrl } from "./route.js";
