export { ConfigError, isRefusal, RefusedError } from "./core/errors.js";
export type { Decision, GuardOptions } from "./core/policy/options.js";
export { authorityAmbiguity } from "./core/url/ambiguity.js";
export type { AmbiguityCode } from "./core/url/faults.js";
export { normalizeUrl } from "./core/url/normalize.js";
export type { Refusal, RefusalCode } from "./core/verdict/refusal.js";
export type { Verdict } from "./gate/gate.js";
export { createGuard, type Guard } from "./guard.js";
export { checkUrl, isAlwaysBlockedUrl, isSafeUrl, safeFetch } from "./shortcuts.js";
