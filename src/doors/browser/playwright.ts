import type { Browser, BrowserContext, BrowserType } from "playwright-core";
import { ConfigError } from "../../core/errors.js";
import { refuseMisplacedPolicy } from "../../core/policy/misplaced.js";
import {
  type BrowserOf,
  type DriverPage,
  GUARD_AT_LAUNCH,
  type Guarded,
  type Launcher,
  type LaunchOptionsOf,
  observe,
} from "./driver.js";
import { type Egress, withEgress } from "./egress.js";
import { expectGuardedPages, guardGoto } from "./navigation.js";
import { canSandbox, expectObject, type Launch, readLaunch, refuseOptions } from "./options.js";
import { BYPASS_NOTHING, DEBUGGING_PORT, guardingSwitches, OTHER_PROXY } from "./switches.js";

export interface PlaywrightLauncher extends Launcher {
  launchPersistentContext(userDataDir: string, options?: never): Promise<unknown>;
}

type PersistentOptionsOf<Chromium> = Chromium extends {
  launchPersistentContext(path: string, options?: infer Own): unknown;
}
  ? Guarded<Own>
  : never;

const REFUSED_IN_CONTEXT = {
  proxy: OTHER_PROXY,
  clientCertificates: "Playwright serves these through a proxy of its own, which a guarded browser cannot reach",
};

const REFUSED_AT_LAUNCH = {
  ...REFUSED_IN_CONTEXT,
  socksProxyPort: OTHER_PROXY,
  cdpPort: DEBUGGING_PORT,
  userDataDir: "is not an option in Playwright. Use launchPlaywrightPersistent(chromium, userDataDir, options)",
};

export function readPlaywrightLaunch(chromium: unknown, given: unknown): Launch {
  const type = chromium as Partial<BrowserType> | undefined;
  if (typeof type?.name !== "function" || type.name() !== "chromium") {
    throw new ConfigError("The first argument must be Playwright's chromium. Firefox and WebKit cannot be guarded.");
  }
  const options = expectObject(given);
  refuseOptions(options, REFUSED_AT_LAUNCH);
  if (options.ignoreDefaultArgs === true) {
    throw new ConfigError('ignoreDefaultArgs: true would drop the pipe. List the switches, such as ["--mute-audio"].');
  }
  if (process.env.SELENIUM_REMOTE_URL) {
    throw new ConfigError("SELENIUM_REMOTE_URL would start the browser elsewhere, out of the guard's reach. Unset it.");
  }
  return readLaunch(options);
}

/** As an option and not only a switch, because `page.request` and `route.fetch` are sent from Node. */
const proxyOption = ({ address }: Egress) => ({ server: `http://${address}`, bypass: BYPASS_NOTHING });

function driverOptions({ options }: Launch, egress: Egress) {
  return {
    ...options,
    chromiumSandbox: (options.chromiumSandbox as boolean | undefined) ?? canSandbox(),
    proxy: proxyOption(egress),
    args: [...options.args, ...guardingSwitches(egress.address)],
  };
}

function guardContext(context: BrowserContext, egress: Egress, baseURL: string | undefined): void {
  const guardPage = (page: unknown): void =>
    guardGoto(page as DriverPage, egress, { baseURL: baseURL || undefined, completesLocalhost: true });
  context.pages().forEach(guardPage);
  observe(context, "page", guardPage);
  expectGuardedPages(context);
}

/** `browser.newPage` makes its context with `newContext`, so this covers both. */
function guardNewContexts(browser: Browser, egress: Egress): void {
  const newContext = browser.newContext.bind(browser);
  browser.newContext = async (options = {}) => {
    refuseOptions(expectObject(options), REFUSED_IN_CONTEXT);
    refuseMisplacedPolicy(options, GUARD_AT_LAUNCH);
    // Playwright's test runner fills in the options that are absent, from its own configuration.
    const complete = { ...options, proxy: proxyOption(egress) };
    const context = await newContext(complete);
    guardContext(context, egress, complete.baseURL);
    return context;
  };
  expectGuardedPages(browser);
}

export function startPlaywright(chromium: unknown, launch: Launch): Promise<unknown> {
  return withEgress(launch.gate, async (egress) => {
    const browser = await (chromium as BrowserType).launch(driverOptions(launch, egress));
    egress.closeWith(browser, "disconnected");
    guardNewContexts(browser, egress);
    return browser;
  });
}

/**
 * Playwright's `chromium.launch`, with every connection going through the guard.
 *
 * @example
 * const browser = await launchPlaywright(chromium, { guard: createGuard({ allowPrivate: ["localhost:3000"] }) });
 */
export async function launchPlaywright<Chromium extends PlaywrightLauncher>(
  chromium: Chromium,
  options?: LaunchOptionsOf<Chromium>,
): Promise<BrowserOf<Chromium>> {
  return (await startPlaywright(chromium, readPlaywrightLaunch(chromium, options ?? {}))) as BrowserOf<Chromium>;
}

/** Playwright's `chromium.launchPersistentContext`, with every connection going through the guard. */
export async function launchPlaywrightPersistent<Chromium extends PlaywrightLauncher>(
  chromium: Chromium,
  userDataDir: string,
  options?: PersistentOptionsOf<Chromium>,
): Promise<Awaited<ReturnType<Chromium["launchPersistentContext"]>>> {
  if (typeof userDataDir !== "string") throw new ConfigError('userDataDir: must be a path, or "" for a temporary one.');
  const launch = readPlaywrightLaunch(chromium, options ?? {});
  const type = chromium as unknown as BrowserType;
  const guarded = await withEgress(launch.gate, async (egress) => {
    const context = await type.launchPersistentContext(userDataDir, driverOptions(launch, egress));
    egress.closeWith(context, "close");
    guardContext(context, egress, launch.options.baseURL as string | undefined);
    const browser = context.browser();
    if (browser) guardNewContexts(browser, egress);
    return context;
  });
  return guarded as Awaited<ReturnType<Chromium["launchPersistentContext"]>>;
}
