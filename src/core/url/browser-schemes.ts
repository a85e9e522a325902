// Which schemes a guarded browser may be sent to. These take URLs that the URL Standard has parsed.

export const isWeb = (url: string): boolean => /^https?:/.test(url);

/** Any other `about:` page is a `chrome:` page by another name. */
export const isBlank = (url: string): boolean => /^about:blank(?:[?#]|$)/.test(url);

export const parseAsBrowser = (url: string, base?: string): string | undefined =>
  URL.canParse(url, base) ? new URL(url, base).href : undefined;

/** Whether opening it meets the proxy. */
export function isOpenable(url: string): boolean {
  const inner = /^(?:view-source|blob):(.*)/s.exec(url)?.[1];
  return isWeb(inner === undefined ? url : (parseAsBrowser(inner) ?? ""));
}

/** Whether it opens without a request. */
export const isInline = (url: string): boolean => isBlank(url) || url.startsWith("data:");
