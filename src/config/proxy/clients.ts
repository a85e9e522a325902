// The config file's named clients. Each has a password, and settings that are laid over those of the proxy.
import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { ConfigError } from "../../core/errors.js";
import { expectKeys, isRecord, nearestName, within } from "../../core/validate.js";
import type { Access, NamedClient } from "../../doors/proxy/admission/access.js";
import { readClients, readPasswords } from "../../doors/proxy/admission/clients.js";
import { codeOf } from "../../gate/dial/connect-error.js";
import { decodeText } from "../encoding.js";
import { type Config, clientLayer, gateOfLayers } from "../load.js";
import { SETTING_KEYS } from "../settings.js";

// No error repeats its value, which may be a password under the wrong key.
const PASSWORD_SOURCES: Readonly<Record<string, (value: string, configPath: string) => string>> = {
  password: (value) => value,
  passwordEnv(name) {
    if (!Object.hasOwn(process.env, name)) throw new ConfigError("names a variable that is not set.");
    return process.env[name] ?? "";
  },
  passwordFile(path, configPath) {
    try {
      return decodeText(readFileSync(resolve(dirname(configPath), path))).trim();
    } catch (error) {
      throw new ConfigError(`names a file that cannot be read (${codeOf(error)}).`);
    }
  },
};

const PASSWORD_KEYS = Object.keys(PASSWORD_SOURCES);
const CLIENT_KEYS = [...PASSWORD_KEYS, ...SETTING_KEYS];

/** In YAML, `{ password:abc }` and `{ password: a,bc }` make a key of the password, so only a near miss is named. */
function expectClientKeys(entry: unknown): Record<string, unknown> {
  if (isRecord(entry) && Object.keys(entry).some((key) => nearestName(key, CLIENT_KEYS) === undefined)) {
    throw new ConfigError(`has an unknown key. Put quotes round a password, and use only: ${CLIENT_KEYS.join(", ")}.`);
  }
  return expectKeys((entry ?? {}) as unknown, CLIENT_KEYS, "client");
}

function readClient(entry: unknown, name: string, config: Config): Omit<NamedClient, "name"> {
  const { layers, path = "" } = config;
  const given = expectClientKeys(entry);
  const [source, another] = Object.entries(PASSWORD_SOURCES).filter(([key]) => key in given);
  if (!source || another) throw new ConfigError(`needs exactly one of: ${PASSWORD_KEYS.join(", ")}.`);
  const [passwordKey, passwordOf] = source;
  const { [passwordKey]: passwords, ...settings } = given;
  const digests = within(passwordKey, () => readPasswords(passwords, (value) => passwordOf(value, path)));
  // A client inherits the proxy's restrictions and its way to the network, but no permission to reach a private host.
  const own = clientLayer(config, name, { allowPrivate: false, ...settings });
  return { digests, gate: gateOfLayers([...layers, own], { longLived: true }) };
}

export function accessOf(config: Config, allowAnonymous: boolean | undefined): Access {
  const gate = gateOfLayers(config.layers, { longLived: true });
  const read = () => readClients(config.clients, (entry, name) => readClient(entry, name, config));
  return { gate, clients: within(`${config.path}: clients`, read), allowAnonymous };
}
