import type { Browser as PlaywrightBrowser } from "playwright-core";
import type { Browser as PuppeteerBrowser } from "puppeteer-core";
import { ConfigError } from "../../core/errors.js";
import { type DriverPage, observe } from "./driver.js";
import { closePage, waitBriefly } from "./visit.js";

type Browser = PlaywrightBrowser | PuppeteerBrowser;

interface Context {
  newPage(): Promise<unknown>;
}

interface Session {
  readonly browser: Browser;
  /** One for all pages, so that they share cookies as tabs do. */
  context?: Promise<Context> | undefined;
}

/** A hosted browser keeps its profile and settings in the context that it starts with. */
async function firstContext(browser: Browser): Promise<Context> {
  return "contexts" in browser ? (browser.contexts()[0] ?? browser.newContext()) : browser;
}

/** The caller can close the context through any of its pages. The next page then gets a new one. */
function sharedContext(session: Session): Promise<Context> {
  const forget = (): void => {
    session.context = undefined;
  };
  if (!session.context) {
    session.context = firstContext(session.browser);
    session.context.then((context) => observe(context, "close", forget), forget);
  }
  return session.context;
}

/** Playwright's `close` only disconnects from a browser that it did not launch. Puppeteer's would end it. */
function release(browser: Browser): Promise<void> {
  return "disconnect" in browser && !browser.process() ? browser.disconnect() : browser.close();
}

/** A browser that starts on first need, and again after it failed to start or went away. */
export class HeldBrowser {
  readonly #start: () => Promise<unknown>;
  readonly #pages = new Set<DriverPage>();
  readonly #openingPages = new Set<Promise<unknown>>();
  #session: Promise<Session> | undefined;
  #closing: Promise<void> | undefined;

  constructor(start: () => Promise<unknown>) {
    this.#start = start;
  }

  async newPage(): Promise<DriverPage> {
    this.#expectOpen();
    this.#session ??= this.#open().catch((error: unknown) => {
      this.#session = undefined;
      throw error;
    });
    const session = await this.#session;
    this.#expectOpen();
    const opening = sharedContext(session).then(async (context) =>
      this.#track((await context.newPage()) as DriverPage),
    );
    this.#openingPages.add(opening);
    const page = await opening.finally(() => this.#openingPages.delete(opening));
    this.#expectOpen();
    return page;
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  #expectOpen(): void {
    if (this.#closing) throw new Error("The hybrid browser is closed.");
  }

  #track(page: DriverPage): DriverPage {
    this.#pages.add(page);
    observe(page, "close", () => this.#pages.delete(page));
    page.on("popup", (popup) => popup && this.#track(popup));
    return page;
  }

  async #open(): Promise<Session> {
    const browser = (await this.#start()) as Browser;
    if (typeof browser?.newPage !== "function" || typeof browser.version !== "function") {
      throw new ConfigError("connect: must resolve to the driver's Browser.");
    }
    observe(browser, "disconnected", () => {
      this.#session = undefined;
      this.#pages.clear();
    });
    return { browser };
  }

  async #close(): Promise<void> {
    const session = await this.#session?.catch(() => undefined);
    if (!session) return;
    // A remote browser outlives the connection, and so would our pages.
    await waitBriefly(Promise.allSettled(this.#openingPages));
    await Promise.all([...this.#pages].map(closePage));
    await release(session.browser);
  }
}
