// The config file's named clients. Each has credentials, and settings that are laid over those of the proxy.
import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { ConfigError } from "../../core/errors.js";
import { expectKeys, isRecord, nearestName, ownProperties, quoted, within } from "../../core/validate.js";
import type { NamedClient } from "../../doors/proxy/admission/access.js";
import {
  CLIENT_TERMS,
  readClients,
  readPasswords,
  readStrings,
  readTerms,
} from "../../doors/proxy/admission/clients.js";
import { codeOf } from "../../gate/dial/connect-error.js";
import type { Gate } from "../../gate/gate.js";
import { decodeText } from "../encoding.js";
import type { Layer } from "../layers.js";
import { type Config, clientLayer, type GateSettings, gateOfLayers } from "../load.js";
import { SETTING_KEYS } from "../settings.js";

interface PasswordSource {
  readonly description: string;
  /** No error repeats the value, which may be a password under the wrong key. */
  read(value: string, configPath: string): string;
}

export const PASSWORD_SOURCES: Readonly<Record<string, PasswordSource>> = {
  password: { description: "The password, or several while one is being replaced.", read: (value) => value },
  passwordEnv: {
    description: "The variable that holds the password.",
    read(name) {
      if (!Object.hasOwn(process.env, name)) throw new ConfigError("names a variable that is not set.");
      return process.env[name] ?? "";
    },
  },
  passwordFile: {
    description: "The file that holds the password.",
    read(path, configPath) {
      try {
        return decodeText(readFileSync(resolve(dirname(configPath), path))).trim();
      } catch (error) {
        throw new ConfigError(`names a file that cannot be read (${codeOf(error)}).`);
      }
    },
  },
};

const PASSWORD_KEYS = Object.keys(PASSWORD_SOURCES);
const CLIENT_KEYS = [...PASSWORD_KEYS, "certificateName", ...Object.keys(CLIENT_TERMS), ...SETTING_KEYS];

/** A client as the file has it, with no secret read and no rule compiled yet. */
export interface WrittenClient {
  readonly given: Readonly<Record<string, unknown>>;
  /** The proxy's, and then its own. */
  readonly layers: readonly Layer[];
}

/** In YAML, `{ password:abc }` and `{ password: a,bc }` make a key of the password, so only a near miss is named. */
function expectClientKeys(entry: unknown): Record<string, unknown> {
  if (isRecord(entry) && Object.keys(entry).some((key) => nearestName(key, CLIENT_KEYS) === undefined)) {
    throw new ConfigError(`has an unknown key. Put quotes round a password, and use only: ${CLIENT_KEYS.join(", ")}.`);
  }
  return expectKeys((entry ?? {}) as unknown, CLIENT_KEYS, "client");
}

export const placeOfClient = ({ path }: Config, name: string): string => `${path}: clients: ${name}`;

export function writtenClients(config: Config): Map<string, WrittenClient> | undefined {
  function read(entry: unknown, name: string): WrittenClient {
    const given = expectClientKeys(entry);
    const settings = Object.fromEntries(SETTING_KEYS.filter((key) => key in given).map((key) => [key, given[key]]));
    // A client inherits the proxy's restrictions and its way to the network, but no permission to reach a private host.
    return { given, layers: [...config.layers, clientLayer(config, name, { allowPrivate: false, ...settings })] };
  }
  return within(`${config.path}: clients`, () => readClients(config.clients, read));
}

function readDigests(given: WrittenClient["given"], configPath: string): Buffer[] {
  const [source, another] = Object.entries(PASSWORD_SOURCES).filter(([key]) => key in given);
  if (another || (!source && !("certificateName" in given))) {
    throw new ConfigError(`needs exactly one of: ${PASSWORD_KEYS.join(", ")}. With a certificateName it needs none.`);
  }
  if (!source) return [];
  const [key, { read }] = source;
  return within(key, () => readPasswords(given[key], (value) => read(value, configPath)));
}

export function readClient(
  name: string,
  { given, layers }: WrittenClient,
  config: Config,
  settings: GateSettings,
): NamedClient {
  return within(placeOfClient(config, name), () => ({
    name,
    digests: readDigests(given, config.path ?? ""),
    certificateNames:
      "certificateName" in given ? within("certificateName", () => readStrings(given.certificateName)) : [],
    ...readTerms(given),
    gate: gateOfLayers(layers, settings),
  }));
}

/** How the proxy would judge one client's requests. It reads no secret, so anyone who has the file can ask. */
export function policyOfClient(
  config: Config,
  name: string,
  settings: GateSettings = {},
): { gate: Gate; reportOnly: boolean } {
  const clients = writtenClients(config);
  const client = clients?.get(name);
  if (!client) {
    const near = nearestName(name, [...(clients?.keys() ?? [])]);
    const advice =
      config.path === undefined ? " Name the proxy's file with --config." : near ? ` Did you mean "${near}"?` : "";
    throw new ConfigError(`--client: there is no client called ${quoted(name)}.${advice}`);
  }
  return within(placeOfClient(config, name), () => ({
    gate: gateOfLayers(client.layers, settings),
    reportOnly:
      readTerms(client.given).reportOnly ?? (isRecord(config.proxy) && ownProperties(config.proxy).reportOnly === true),
  }));
}
