import type { GuardOptions } from "./core/policy/options.js";
import type { Verdict } from "./gate/gate.js";
import { createGuard, defaultGuard, type Guard } from "./guard.js";

const guardFor = (options?: GuardOptions): Guard => (options === undefined ? defaultGuard() : createGuard(options));

/** The global `fetch` under the default policy, which allows public addresses only. */
export function safeFetch(input: string | URL | Request, init?: RequestInit): Promise<Response> {
  return defaultGuard().fetch(input, init);
}

/** The strict check. It rejects only for bad options. To reuse options, make a guard. */
export async function checkUrl(url: string | URL, options?: GuardOptions): Promise<Verdict> {
  return guardFor(options).check(url);
}

/** The strict check as a boolean. Without `await` it looks true, so prefer `checkUrl`. */
export async function isSafeUrl(url: string | URL, options?: GuardOptions): Promise<boolean> {
  return guardFor(options).isSafeUrl(url);
}

/** The floor: whether even a client that may reach private hosts must not open this. */
export async function isAlwaysBlockedUrl(url: string | URL, options?: GuardOptions): Promise<boolean> {
  return guardFor(options).isAlwaysBlockedUrl(url);
}
