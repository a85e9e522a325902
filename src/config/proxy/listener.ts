// The proxy's own settings as they apply: flags over the config file's `proxy` key.
import { dirname, resolve } from "node:path";
import { ConfigError } from "../../core/errors.js";
import { expectKeys, ownProperties, within } from "../../core/validate.js";
import { type ListenAddress, readListenAddress } from "../../doors/proxy/inbound/listen.js";
import { type TlsFiles, TlsListener } from "../../doors/proxy/inbound/tls.js";
import { toNumber } from "../layers.js";
import type { Config } from "../load.js";
import { readTextFile } from "../text-file.js";
import { flagOf, PROXY_KEYS, PROXY_SETTINGS, type ProxyKey, type ProxySettings } from "./settings.js";

const MAX_PEM_MIB = 4;
const TLS_KEYS = { cert: "tlsCert", key: "tlsKey", clientCa: "tlsClientCa" } as const;

/** The text of each flag that was given, or true for a switch. */
export type ProxyFlags = Readonly<Partial<Record<ProxyKey, string | true>>>;

export interface Listener {
  readonly settings: ProxySettings;
  readonly address: Required<ListenAddress>;
  readonly adminAddress: Required<ListenAddress> | undefined;
  readonly tls: TlsListener | undefined;
}

type PlaceOf = (key: ProxyKey) => string;

function readAddress(text: string): Required<ListenAddress> {
  const [, bracketedHost, host, port] = /^(?:\[(.+)\]:|([^:]+):)?([0-9]+)$/.exec(text) ?? [];
  if (port === undefined) throw new ConfigError("must be HOST:PORT, such as 127.0.0.1:3128 or [::]:3128.");
  return readListenAddress({ host: bracketedHost ?? host, port: Number(port) });
}

function readTls(settings: ProxySettings, placeOf: PlaceOf): TlsListener | undefined {
  const [cert, key, clientCa] = Object.values(TLS_KEYS).map((name) => {
    const path = settings[name];
    return path === undefined ? undefined : within(placeOf(name), () => readTextFile(path, MAX_PEM_MIB));
  });
  const placeOfFile = (file: keyof TlsFiles): string => placeOf(TLS_KEYS[file]);
  if (cert !== undefined && key !== undefined) return new TlsListener({ cert, key, clientCa }, placeOfFile);
  const given = Object.values(TLS_KEYS).find((name) => settings[name] !== undefined);
  if (given) throw new ConfigError(`${placeOf(given)}: TLS needs both --tls-cert and --tls-key (tlsCert and tlsKey).`);
  return undefined;
}

export function readListener(givenFlags: ProxyFlags, { path = "", proxy = {} }: Config): Listener {
  const flags = ownProperties(givenFlags);
  const inFile = within(`${path}: proxy`, () => expectKeys(proxy, PROXY_KEYS, "proxy's settings"));
  const placeInFile: PlaceOf = (key) => `${path}: proxy: ${key}`;
  const placeOf: PlaceOf = (key) => (flags[key] === undefined ? placeInFile(key) : flagOf(key));

  function settingOf(key: ProxyKey): unknown {
    const { value: kind, standard } = PROXY_SETTINGS[key];
    const read = (given: unknown, folder: string): unknown => {
      const value = PROXY_SETTINGS[key].read(given);
      if (kind === "host:port") readAddress(value as string);
      return kind === "file" ? resolve(folder, value as string) : value;
    };
    // A setting that a flag overrides must still be right.
    const fromFile = key in inFile ? within(placeInFile(key), () => read(inFile[key], dirname(path))) : standard;
    const flag = flags[key];
    if (flag === undefined) return fromFile;
    return within(flagOf(key), () => read(kind === "n" ? toNumber(String(flag)) : flag, "."));
  }

  const settings = Object.fromEntries(PROXY_KEYS.map((key) => [key, settingOf(key)])) as unknown as ProxySettings;
  return {
    settings,
    address: readAddress(settings.listen),
    adminAddress: settings.adminListen === undefined ? undefined : readAddress(settings.adminListen),
    tls: readTls(settings, placeOf),
  };
}
