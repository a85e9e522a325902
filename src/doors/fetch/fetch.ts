import type { Dispatcher, RequestInit as UndiciInit } from "undici";
import { findCause, RefusedError } from "../../core/errors.js";
import { refuseMisplacedPolicy } from "../../core/policy/misplaced.js";
import type { Gate } from "../../gate/gate.js";
import { isRedirect, nextUrl, originOf, readOrRefuse, urlInHeader } from "./hops.js";
import { matchesIntegrity } from "./integrity.js";
import { initOfOptions, initOfRequest } from "./request-init.js";
import { toGlobalResponse } from "./response.js";
import { loadUndici, proveFetchUsesConnect } from "./undici.js";

/** The signature of the global `fetch`. */
export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

const MAX_REDIRECTS = 20;
const CREDENTIAL_HEADERS = ["authorization", "proxy-authorization", "cookie"];
const BODY_HEADERS = ["content-encoding", "content-language", "content-location", "content-type", "content-length"];

/** What the global fetch rejects with. */
const networkError = (reason: string): TypeError => new TypeError("fetch failed", { cause: new Error(reason) });

function rethrowForCaller(error: unknown): never {
  throw findCause(error, RefusedError) ?? error;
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

let proof: Promise<void> | undefined;

/** Redirects are followed here and not by undici, which would parse `Location` before the check saw it. */
export function createFetch(gate: Gate, dispatcher: () => Dispatcher): Fetch {
  return async (input, options) => {
    refuseMisplacedPolicy(options, "createGuard({ <option> }).fetch(url, init)");
    const isRequest = typeof input !== "string" && input instanceof Request;
    let url = readOrRefuse(gate, isRequest ? input.url : input);
    let init = isRequest ? await initOfRequest(input, options) : initOfOptions(options);
    const { redirect = "follow", integrity } = init;
    if (redirect === "follow") init.redirect = "manual";
    // With no window and no redirect to follow, undici need not keep a copy of the body.
    if (redirect === "error") init.window = null;
    if (integrity) init.integrity = "";
    proof ??= proveFetchUsesConnect();
    await proof;

    for (let redirects = 0; ; redirects++) {
      init.dispatcher = dispatcher();
      const response = await loadUndici().fetch(url, init).catch(rethrowForCaller);

      const follows = redirect === "follow" && isRedirect(response.status);
      const location = follows ? response.headers.get("location") : null;
      if (location === null) {
        const result = toGlobalResponse(response, redirects > 0, input);
        if (integrity && !(await matchesIntegrity(result, integrity))) throw networkError("integrity mismatch");
        return result;
      }

      response.body?.cancel().catch(() => {});
      if (redirects === MAX_REDIRECTS) throw networkError("redirect count exceeded");
      const next = nextUrl(gate, urlInHeader(location), url);
      init = initAfterRedirect(init, response.status, originOf(next) !== originOf(url));
      url = next;
    }
  };
}
