/** Where a setting is written. */
export type Source = "option" | "flag" | "variable" | "file";

/** The flag and the variable of each setting. In code and in files a setting goes by its key. */
export const SETTINGS = {
  allowPrivate: { flag: "--allow-private", variable: "SAMEHOST_ALLOW_PRIVATE" },
  only: { flag: "--only", variable: "SAMEHOST_ONLY" },
  deny: { flag: "--deny", variable: "SAMEHOST_DENY" },
  ports: { flag: "--allow-port", variable: "SAMEHOST_ALLOW_PORT" },
  fakeIpRanges: { flag: "--fake-ip-range", variable: "SAMEHOST_FAKE_IP_RANGE" },
  upstreamProxy: { flag: "--upstream-proxy", variable: "SAMEHOST_UPSTREAM_PROXY" },
  noProxy: { flag: "--no-proxy", variable: "SAMEHOST_NO_PROXY" },
  proxyResolves: { flag: "--proxy-resolves", variable: "SAMEHOST_PROXY_RESOLVES" },
  dnsTimeoutMs: { flag: "--dns-timeout-ms", variable: "SAMEHOST_DNS_TIMEOUT_MS" },
  resolve: { flag: "--resolve", variable: "SAMEHOST_RESOLVE" },
} as const;

export type Setting = keyof typeof SETTINGS;

/** Says in which source a hint should spell a setting. */
export type Spelling = (setting: Setting) => Source;

/** A setting with its value, ready to paste. */
export function spell(source: Source, setting: Setting, value: true | number | readonly (string | number)[]): string {
  const { flag, variable } = SETTINGS[setting];
  const words = [value].flat().map((item) => (String(item).includes("[") ? `'${item}'` : String(item)));
  if (source === "flag") return value === true ? flag : words.map((word) => `${flag} ${word}`).join(" ");
  if (source === "variable") return `${variable}=${words.join(",")}`;
  const pair = `${setting}: ${JSON.stringify(value).replaceAll(",", ", ")}`;
  return source === "file" ? `${pair} in the config file` : pair;
}
