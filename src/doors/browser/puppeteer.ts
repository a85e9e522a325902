import type { Browser, LaunchOptions, Page, PuppeteerNode, Target } from "puppeteer-core";
import { ConfigError } from "../../core/errors.js";
import { refuseMisplacedPolicy } from "../../core/policy/misplaced.js";
import { type BrowserOf, type DriverPage, GUARD_AT_LAUNCH, type Launcher, type LaunchOptionsOf } from "./driver.js";
import { type Egress, withEgress } from "./egress.js";
import { expectGuardedPages, guardGoto } from "./navigation.js";
import { canSandbox, expectObject, type Launch, readLaunch, refuseOptions } from "./options.js";
import { DEBUGGING_PORT, guardingSwitches, OTHER_PROXY } from "./switches.js";

export interface PuppeteerLauncher extends Launcher {
  defaultArgs(options?: never): unknown;
}

const FIXED_OPTIONS = { browser: "chrome", protocol: "cdp", pipe: true } as const;

const REASONS: Record<keyof typeof FIXED_OPTIONS, string> = {
  browser: 'must be "chrome". Firefox cannot be guarded',
  protocol: 'must be "cdp". Pages cannot be guarded over WebDriver BiDi',
  pipe: `false ${DEBUGGING_PORT}`,
};

export function readPuppeteerLaunch(puppeteer: unknown, given: unknown): Launch {
  const driver = puppeteer as Partial<PuppeteerNode> | undefined;
  if (typeof driver?.launch !== "function" || typeof driver.defaultArgs !== "function") {
    throw new ConfigError("The first argument must be the default export of puppeteer or puppeteer-core.");
  }
  const options = expectObject(given);
  refuseOptions(options, { proxy: OTHER_PROXY, debuggingPort: DEBUGGING_PORT });
  for (const name of Object.keys(FIXED_OPTIONS) as (keyof typeof FIXED_OPTIONS)[]) {
    const value = options[name];
    if (value !== undefined && value !== FIXED_OPTIONS[name]) throw new ConfigError(`${name}: ${REASONS[name]}.`);
  }
  return readLaunch(options);
}

/** Every page comes from one of these two methods, those of popups and of the first tab too. */
function guardTarget(target: Target, egress: Egress): void {
  const guarded = <Result extends Page | null>(page: Result): Result => {
    if (page) guardGoto(page as unknown as DriverPage, egress, {});
    return page;
  };
  const page = target.page.bind(target);
  const asPage = target.asPage.bind(target);
  target.page = async () => guarded(await page());
  target.asPage = async () => guarded(await asPage());
}

function guardNewContexts(browser: Browser): void {
  const createContext = browser.createBrowserContext.bind(browser);
  browser.createBrowserContext = async (options = {}) => {
    refuseOptions(expectObject(options), { proxyServer: OTHER_PROXY, proxyBypassList: OTHER_PROXY });
    refuseMisplacedPolicy(options, GUARD_AT_LAUNCH);
    const context = await createContext({ ...options, proxyServer: undefined, proxyBypassList: undefined });
    expectGuardedPages(context);
    return context;
  };
  expectGuardedPages(browser.defaultBrowserContext());
}

export function startPuppeteer(puppeteer: unknown, { gate, options }: Launch): Promise<unknown> {
  const { targetFilter } = options as LaunchOptions;
  return withEgress(gate, async (egress) => {
    const browser = await (puppeteer as PuppeteerNode).launch({
      ...options,
      ...FIXED_OPTIONS,
      args: [...options.args, ...(canSandbox() ? [] : ["--no-sandbox"]), ...guardingSwitches(egress.address)],
      // The filter sees a target before anything else can, where a `targetcreated` listener would race with the caller.
      targetFilter(target) {
        guardTarget(target, egress);
        return targetFilter ? targetFilter(target) : true;
      },
    });
    egress.closeWith(browser, "disconnected");
    guardNewContexts(browser);
    return browser;
  });
}

/**
 * Puppeteer's `launch`, with every connection going through the guard.
 *
 * @example
 * const browser = await launchPuppeteer(puppeteer, { guard: createGuard({ allowPrivate: ["localhost:3000"] }) });
 */
export async function launchPuppeteer<Puppeteer extends PuppeteerLauncher>(
  puppeteer: Puppeteer,
  options?: LaunchOptionsOf<Puppeteer>,
): Promise<BrowserOf<Puppeteer>> {
  return (await startPuppeteer(puppeteer, readPuppeteerLaunch(puppeteer, options ?? {}))) as BrowserOf<Puppeteer>;
}
