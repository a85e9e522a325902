/** What can be wrong with a URL's spelling, whatever the policy. */
export type AmbiguityCode =
  | "invalid-url"
  | "unsupported-scheme"
  | "url-too-long"
  | "control-character"
  | "missing-authority"
  | "backslash-in-authority"
  | "userinfo"
  | "percent-encoded-host"
  | "whitespace-in-host"
  | "invalid-port"
  | "non-canonical-ip"
  | "ambiguous-idn"
  | "invalid-host";

export const MAX_URL_LENGTH = 65_536;
export const MAX_NAME_LENGTH = 253;

/** The faults after which nobody can say where the host is. `afterScheme` is what follows the scheme's colon. */
export function hostMovingFault(url: string, afterScheme: string): AmbiguityCode | undefined {
  if (url.length > MAX_URL_LENGTH) return "url-too-long";
  if (/[\0-\x1f\x7f]/.test(url)) return "control-character";
  if (!/^\/\/[^/?#]/.test(afterScheme)) return "missing-authority";
  if (/^\/\/[^/?#\\]*\\/.test(afterScheme)) return "backslash-in-authority";
  return undefined;
}
