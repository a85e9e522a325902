import type { CookieJar } from "tough-cookie";
import type { HttpResponse } from "./exchange.js";

/** RFC 6265, section 6.1, asks for at least this much. */
const MAX_COOKIE_BYTES = 4096;
const MAX_COOKIES_PER_RESPONSE = 50;

/** Browsers drop such a cookie, and sending it back could break the request. */
const CONTROL_BYTE = /[\0-\x08\x0a-\x1f\x7f]/;

/** The cookies of one read. Some sites set one in a redirect, and redirect for ever unless it comes back. */
export class Cookies {
  #jar: CookieJar | undefined;

  async keep({ headers, url }: HttpResponse): Promise<void> {
    for (const cookie of headers.get("set-cookie")?.slice(0, MAX_COOKIES_PER_RESPONSE) ?? []) {
      if (cookie.length > MAX_COOKIE_BYTES || CONTROL_BYTE.test(cookie)) continue;
      // Its list of public suffixes is slow to load, and most reads need no cookie.
      this.#jar ??= new (await import("tough-cookie")).CookieJar(undefined, { looseMode: true });
      // A cookie for another site, or for a public suffix, is dropped.
      await this.#jar.setCookie(cookie, url).catch(() => {});
    }
  }

  async headerFor(url: string): Promise<string | undefined> {
    return this.#jar?.getCookieString(url);
  }
}
