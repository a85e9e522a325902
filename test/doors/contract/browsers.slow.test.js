import { describe } from "vitest";
import { hasChromium, PLAYWRIGHT, PUPPETEER, textOf } from "../browser/drivers.js";
import { keepsTheContract } from "./contract.js";

// Each starts a browser, which is slow and opens connections ahead of need. The browser's own tests cover both schemes.
const browserDoor = ({ name, launch }) => ({
  name,
  schemes: ["https"],
  keepsAlive: false,
  connectsOnce: false,
  async get(guard, url) {
    const browser = await launch({ guard });
    try {
      const page = await browser.newPage();
      await page.goto(url);
      return await textOf(page);
    } finally {
      await browser.close();
    }
  },
});

describe.runIf(hasChromium).each([PLAYWRIGHT, PUPPETEER].map(browserDoor))("$name", keepsTheContract);
