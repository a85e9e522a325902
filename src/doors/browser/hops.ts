// The URLs that a frame is sent to, redirects included.
import type { CDPSession, Protocol } from "puppeteer-core";
import type { DriverFrame, DriverPage, DriverRequest } from "./driver.js";

type OnUrl = (url: string) => void;
type Stop = () => void;

/** Members that Puppeteer's frames have, though its types hide them. */
interface CdpFrame {
  readonly client: CDPSession;
  readonly _id: string;
}

function isNavigationOf(frame: DriverFrame, request: DriverRequest): boolean {
  try {
    return request.isNavigationRequest() && request.frame() === frame;
  } catch {
    // Playwright throws for the first request of a popup, which has no frame yet.
    return false;
  }
}

function followRequests(page: DriverPage, frame: DriverFrame, onUrl: OnUrl): Stop {
  const onRequest = (request: DriverRequest): void => {
    if (isNavigationOf(frame, request)) onUrl(request.url());
  };
  page.on("request", onRequest);
  return () => page.off("request", onRequest);
}

/** Puppeteer holds back a redirect's `request` event until more details come, which can be after the failure. */
function followProtocol(frame: CdpFrame, onUrl: OnUrl): Stop {
  const { client } = frame;
  const onRequest = ({ type, frameId, request }: Protocol.Network.RequestWillBeSentEvent): void => {
    if (type === "Document" && frameId === frame._id) onUrl(request.url);
  };
  const onNavigated = ({ frame: { id, unreachableUrl } }: Protocol.Page.FrameNavigatedEvent): void => {
    if (id === frame._id && unreachableUrl) onUrl(unreachableUrl);
  };
  client.on("Network.requestWillBeSent", onRequest).on("Page.frameNavigated", onNavigated);
  return () => client.off("Network.requestWillBeSent", onRequest).off("Page.frameNavigated", onNavigated);
}

export function followHops(page: DriverPage, frame: DriverFrame, onUrl: OnUrl): Stop {
  const isCdpFrame = "client" in frame && "_id" in frame && !("browsingContext" in frame);
  return isCdpFrame ? followProtocol(frame as CdpFrame, onUrl) : followRequests(page, frame, onUrl);
}
