import type { Dispatcher, RequestInit as UndiciInit } from "undici";
import { findCause, RefusedError } from "../../core/errors.js";
import { redirectUrl } from "../../core/url/redirect.js";
import { canonicalUrl } from "../../core/url/target.js";
import type { Gate } from "../../gate/gate.js";
import { matchesIntegrity } from "./integrity.js";
import { originOf, PassedOrigins } from "./passed-origins.js";
import { initOfOptions, initOfRequest } from "./request-init.js";
import { toGlobalResponse } from "./response.js";
import { loadUndici } from "./undici.js";

export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

/** A key of the options, for our own doors. Its function is awaited before each request, and may throw to stop it. */
export const BEFORE_HOP = Symbol("beforeHop");

export interface HopOptions extends RequestInit {
  readonly [BEFORE_HOP]?: (url: string, redirects: number) => void | Promise<void>;
}

const MAX_REDIRECTS = 20;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const CREDENTIAL_HEADERS = ["authorization", "proxy-authorization", "cookie"];
const BODY_HEADERS = ["content-encoding", "content-language", "content-location", "content-type", "content-length"];

/** What the global fetch rejects with. */
const networkError = (reason: string): TypeError => new TypeError("fetch failed", { cause: new Error(reason) });

function rethrowForCaller(error: unknown): never {
  throw findCause(error, RefusedError) ?? error;
}

/** The canonical spelling of a URL that is not refused yet. */
function readOrRefuse(gate: Gate, passed: PassedOrigins, given: unknown): string {
  if (passed.covers(given)) return given;
  const target = gate.precheck(given, "fetch");
  if ("code" in target) throw new RefusedError(target);
  const url = canonicalUrl(target);
  // Should this Node's IDNA reject a name that ours accepts, undici would put the whole URL in its error.
  if (target.host.includes("xn--") && !URL.canParse(originOf(url))) {
    throw new RefusedError(gate.refuse("invalid-host", "fetch"));
  }
  passed.add(url);
  return url;
}

function readLocation(gate: Gate, header: string, current: string): string {
  // Header bytes arrive as Latin-1, and browsers read this one as UTF-8.
  const next = redirectUrl(Buffer.from(header, "latin1").toString(), current);
  if ("fault" in next) throw new RefusedError(gate.refuse(next.fault, "fetch"));
  return next.url;
}

/** The Fetch standard's "HTTP-redirect fetch". */
function initAfterRedirect(init: UndiciInit, status: number, crossesOrigin: boolean): UndiciInit {
  const isStreamed = typeof init.body === "object" && init.body !== null && Symbol.asyncIterator in init.body;
  if (isStreamed && status !== 303) throw networkError("a streamed body cannot be sent again after a redirect");
  const method = init.method?.toUpperCase() ?? "GET";
  const becomesGet = status === 303 ? method !== "GET" && method !== "HEAD" : status < 303 && method === "POST";
  const headers = new (loadUndici().Headers)(init.headers);
  for (const name of [...(becomesGet ? BODY_HEADERS : []), ...(crossesOrigin ? CREDENTIAL_HEADERS : [])]) {
    headers.delete(name);
  }
  return becomesGet ? { ...init, headers, method: "GET", body: null } : { ...init, headers };
}

/** Redirects are followed here and not by undici, which would parse `Location` before the check saw it. */
export function createFetch(gate: Gate, dispatcher: () => Dispatcher): Fetch {
  const passed = new PassedOrigins();
  return async (input, options) => {
    const isRequest = typeof input !== "string" && input instanceof Request;
    let url = readOrRefuse(gate, passed, isRequest ? input.url : input);
    let init = isRequest ? await initOfRequest(input, options) : initOfOptions(options);
    const { redirect = "follow", integrity } = init;
    const beforeHop = (options as HopOptions | undefined)?.[BEFORE_HOP];
    if (redirect === "follow") init.redirect = "manual";
    // With no window and no redirect to follow, undici need not keep a copy of the body.
    if (redirect === "error") init.window = null;
    if (integrity) init.integrity = "";

    for (let redirects = 0; ; redirects++) {
      if (beforeHop) await beforeHop(url, redirects);
      init.dispatcher = dispatcher();
      const response = await loadUndici().fetch(url, init).catch(rethrowForCaller);

      const follows = redirect === "follow" && REDIRECT_STATUSES.includes(response.status);
      const location = follows ? response.headers.get("location") : null;
      if (location === null) {
        const result = toGlobalResponse(response, redirects > 0, input);
        if (integrity && !(await matchesIntegrity(result, integrity))) throw networkError("integrity mismatch");
        return result;
      }

      response.body?.cancel().catch(() => {});
      if (redirects === MAX_REDIRECTS) throw networkError("redirect count exceeded");
      const next = readOrRefuse(gate, passed, readLocation(gate, location, url));
      init = initAfterRedirect(init, response.status, originOf(next) !== originOf(url));
      url = next;
    }
  };
}
