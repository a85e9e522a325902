import { ConfigError } from "../../core/errors.js";
import { packageVersion } from "../../support/version.js";

export const defaultUserAgent = (): string => `samehost/${packageVersion()}`;

export function readUserAgent(value: unknown, name = "userAgent"): string | undefined {
  if (value === undefined || (typeof value === "string" && /^ *[!-~][ -~]*$/.test(value))) return value;
  throw new ConfigError(`${name}: must be one line of ASCII, such as "MyBot/1.0".`);
}
