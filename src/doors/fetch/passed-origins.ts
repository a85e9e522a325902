// Between two requests undici's code pushes ours out of the processor's cache, so a precheck that takes 1 µs in a loop
// takes a twentieth of a kept-alive request. A policy never changes, and each connection is judged in full anyway.
import { MAX_URL_LENGTH } from "../../core/url/faults.js";

const MAX_ORIGINS = 1000;

/** An origin, if all that follows is a path and query which `canonicalResource` would leave as they are. */
const BEFORE_PLAIN_RESOURCE = /https?:\/\/[^/]+(?=(?:\/(?!\.|%2[eE])[!$-&(-.0-;=?-[\]-_a-z|~]*)+$)/y;

/** The origin of a canonical URL. */
export const originOf = (url: string): string => url.slice(0, url.indexOf("/", "https://".length));

/** The origins that one gate's precheck has passed, in their canonical spelling. */
export class PassedOrigins {
  readonly #origins = new Set<string>();

  add(canonical: string): void {
    const origin = originOf(canonical);
    if (this.#origins.has(origin)) return;
    if (this.#origins.size === MAX_ORIGINS) this.#origins.clear();
    // A slice would keep the whole URL alive, secrets and all.
    this.#origins.add(Buffer.from(origin).toString());
  }

  /** If true, the URL is canonical and the precheck would pass it. */
  covers(url: unknown): url is string {
    if (typeof url !== "string" || url.length > MAX_URL_LENGTH) return false;
    BEFORE_PLAIN_RESOURCE.lastIndex = 0;
    return BEFORE_PLAIN_RESOURCE.test(url) && this.#origins.has(url.slice(0, BEFORE_PLAIN_RESOURCE.lastIndex));
  }
}
