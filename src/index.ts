export { ConfigError, isRefusal, RefusedError } from "./core/errors.js";
export type { Decision, GuardOptions } from "./core/policy/options.js";
export { authorityAmbiguity } from "./core/url/ambiguity.js";
export type { AmbiguityCode } from "./core/url/faults.js";
export { normalizeUrl } from "./core/url/normalize.js";
export type { Verdict } from "./core/verdict/decision.js";
export type { Refusal, RefusalCode } from "./core/verdict/refusal.js";
export { checkUrl, createGuard, type Guard, isAlwaysBlockedUrl, isSafeUrl, safeFetch } from "./guard.js";
