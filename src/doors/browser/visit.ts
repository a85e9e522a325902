// Chromium commits a navigation some time after a driver is done with it. These steps allow for that.
import type { DriverFrame, DriverPage, DriverResponse } from "./driver.js";
import { followHops } from "./hops.js";

const PATIENCE_MS = 5000;

export async function waitBriefly(event: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  await Promise.race([event, new Promise((resolve) => (timer = setTimeout(resolve, PATIENCE_MS)))]);
  clearTimeout(timer);
}

const bringsErrorPage = (error: unknown): boolean => /\bnet::ERR_(?!ABORTED)/.test(String(error));

/** Runs a frame's `goto`, and reports each URL that the frame is sent to, redirects included. */
export async function visit(
  page: DriverPage,
  frame: DriverFrame,
  goto: () => Promise<DriverResponse | null>,
  onUrl: (url: string) => void,
): Promise<DriverResponse | null> {
  let onNavigated: (navigated: DriverFrame) => void = () => {};
  const committed = new Promise<void>((resolve) => {
    onNavigated = (navigated) => navigated === frame && resolve();
  });
  const stopFollowing = followHops(page, frame, onUrl);
  page.on("framenavigated", onNavigated);
  try {
    return await goto();
  } catch (error) {
    // The error page comes after the rejection, and would interrupt whatever the caller does next.
    if (bringsErrorPage(error)) await waitBriefly(committed);
    throw error;
  } finally {
    stopFollowing();
    page.off("framenavigated", onNavigated);
  }
}

/** Chromium can lose a close that meets a commit, and the drivers then wait for ever. This never rejects. */
export const closePage = (page: DriverPage): Promise<void> => waitBriefly(page.close().catch(() => {}));
