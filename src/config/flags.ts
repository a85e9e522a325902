import { SETTINGS } from "../core/policy/spelling.js";

export interface PolicyFlag {
  readonly flag: string;
  /** What the help calls its value. A flag without one is a switch. */
  readonly value?: string;
  readonly help: string;
}

export const CONFIG = { flag: "--config", variable: "SAMEHOST_CONFIG" } as const;
export const ALLOW_ALL_PRIVATE = { flag: "--allow-all-private", variable: "SAMEHOST_ALLOW_ALL_PRIVATE" } as const;

/** The flags that every command takes. */
export const POLICY_FLAGS: readonly PolicyFlag[] = [
  { ...SETTINGS.allowPrivate, value: "rule", help: "allow a non-public destination, such as localhost:3000" },
  { ...ALLOW_ALL_PRIVATE, help: "allow every non-public destination except metadata endpoints" },
  { ...SETTINGS.only, value: "rule", help: "refuse everything that is not listed" },
  { ...SETTINGS.deny, value: "rule", help: "always refuse this destination" },
  { ...SETTINGS.ports, value: "port", help: "refuse every port that is not listed" },
  { ...SETTINGS.fakeIpRanges, value: "cidr", help: "a pool that a fake-IP VPN answers DNS from" },
  { ...SETTINGS.upstreamProxy, value: "url", help: 'a proxy to go through, "none", or "env" (the default)' },
  { ...SETTINGS.noProxy, value: "hosts", help: "hosts that skip that proxy, in place of NO_PROXY" },
  { ...SETTINGS.proxyResolves, help: "hand names to that proxy; the real address then goes unjudged" },
  { ...SETTINGS.resolve, value: "name=address", help: "a fixed DNS answer, which is still judged" },
  { ...SETTINGS.dnsTimeoutMs, value: "ms", help: "how long a lookup may take (default 5000)" },
  { ...CONFIG, value: "file", help: "read the policy from a YAML or JSON file" },
];

/** Each flag's values, by its name without the dashes. This is what `util.parseArgs` gives with `multiple`. */
export type FlagValues = Readonly<Record<string, readonly string[] | boolean | undefined>>;
