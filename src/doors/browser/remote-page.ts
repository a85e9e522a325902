// A remote browser makes its own connections. All that we can check is where it is sent and where it says it went.

import { RefusedError } from "../../core/errors.js";
import { isBlank, isWeb } from "../../core/url/browser-schemes.js";
import type { Refusal } from "../../core/verdict/refusal.js";
import type { Gate } from "../../gate/gate.js";
import { type DriverFrame, type DriverPage, expectMethods, type Goto, observe, replaceGoto } from "./driver.js";
import { chooseSide } from "./route.js";
import { closePage, visit } from "./visit.js";

/** The browser has already read these URLs, so only their origins are in question. */
async function refusalOfVisited(gate: Gate, urls: readonly string[]): Promise<Refusal | undefined> {
  const origins = new Set(urls.filter(isWeb).map((url) => (URL.canParse(url) ? new URL(url).origin : url)));
  const routings = await Promise.all([...origins].map((origin) => chooseSide(gate, origin, true)));
  return routings.find((routing) => !routing.ok);
}

/** Over CDP, Playwright sends `page.request` and `route.fetch` from this process, where they would meet no proxy. */
async function refuseRequest(): Promise<never> {
  throw new Error("A remote page's request would be sent from this machine, unguarded. Use guard.fetch.");
}

/** Holds a remote page, its frames and its popups to what may be opened remotely. */
export function guardRemotePage(gate: Gate, page: DriverPage): void {
  /** The frames whose `goto` is under way, and will check where they land. */
  const navigating = new WeakSet<DriverFrame>();
  const unguarded = new WeakMap<DriverFrame, Goto>();

  async function blank(frame: DriverFrame): Promise<void> {
    try {
      await unguarded.get(frame)?.("about:blank");
    } catch {
      // A refused document can fight this with navigations of its own. Then the whole page has to go.
      if (page.frames().includes(frame) && !navigating.has(frame) && isWeb(frame.url())) await closePage(page);
    }
  }

  async function checkArrival(frame: DriverFrame): Promise<void> {
    if (navigating.has(frame)) return;
    const url = frame.url();
    const refusal = await refusalOfVisited(gate, [url]);
    if (refusal && frame.url() === url && !navigating.has(frame)) await blank(frame);
  }

  replaceGoto(page, (frame, goto) => {
    unguarded.set(frame, goto);
    return async (url, options) => {
      if (isBlank(String(url))) return goto(url, options);
      const routing = await chooseSide(gate, url, true);
      if (!routing.ok) throw new RefusedError(routing);

      const visited: string[] = [];
      const navigate = () => goto(routing.url, options);
      navigating.add(frame);
      const navigation = visit(page, frame, navigate, (hop) => visited.push(hop));
      await navigation.catch(() => {});
      navigating.delete(frame);

      const refusal = await refusalOfVisited(gate, [...visited, frame.url()]);
      if (!refusal) return navigation;
      await blank(frame);
      throw new RefusedError(refusal);
    };
  });

  if ("request" in page || "route" in page) {
    expectMethods(page.request, "fetch", "_innerFetch");
    Object.assign(page.request as object, { fetch: refuseRequest, _innerFetch: refuseRequest });
  }
  page.frames().forEach(checkArrival);
  observe(page, "framenavigated", checkArrival);
  page.on("popup", (popup) => popup && guardRemotePage(gate, popup));
}
