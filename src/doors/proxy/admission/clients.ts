// The `clients` option and the config file's key of that name.
import { ConfigError } from "../../../core/errors.js";
import { isRecord, quoted, within } from "../../../core/validate.js";
import { digestOf, type NamedClient } from "./access.js";

/** It must fit a URL's userinfo and a metric's label as it is. */
const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;

export function readClients(
  value: unknown,
  readClient: (entry: unknown, name: string) => Omit<NamedClient, "name">,
): Map<string, NamedClient> | undefined {
  if (value === undefined) return undefined;
  if (!isRecord(value)) {
    throw new ConfigError('must map names to clients, such as { "crawler": { "password": "..." } }.');
  }
  const clients = new Map<string, NamedClient>();
  for (const [name, entry] of Object.entries(value)) {
    if (!NAME.test(name)) {
      // What follows a colon is probably a password.
      const shown = name.includes(":") ? "a key with a colon" : quoted(name);
      throw new ConfigError(
        `${shown} is not a name: up to 64 letters, digits, ".", "_" and "-", from a letter or digit.`,
      );
    }
    clients.set(name, { name, ...within(name, () => readClient(entry, name)) });
  }
  return clients;
}

/** Reads one string or a list of them, so that an old and a new password can both work for a time. */
export function readPasswords(value: unknown, passwordOf: (item: string) => string = String): Buffer[] {
  const items: unknown[] = Array.isArray(value) ? value : [value];
  if (items.length === 0 || !items.every((item) => typeof item === "string")) {
    throw new ConfigError("must be a string, or a list of strings. Put quotes round a number.");
  }
  return items.map((item) => {
    const password = passwordOf(item);
    if (password.trim() === "") throw new ConfigError("gives an empty password.");
    if (/\p{Cc}/u.test(password)) throw new ConfigError("gives a password with a line break or control character.");
    return digestOf(password);
  });
}
