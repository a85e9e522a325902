import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { inAny } from "../../../core/address/range.js";
import { LOOPBACK } from "../../../core/address/special.js";
import { unwrap } from "../../../core/address/wrapped.js";
import { ConfigError } from "../../../core/errors.js";
import { bracketed } from "../../../core/url/host.js";
import { readInteger, within } from "../../../core/validate.js";
import { readAddress } from "../../../core/verdict/answer.js";
import { codeOf } from "../../../gate/dial/connect-error.js";

/** Where a proxy listens. */
export interface ListenAddress {
  /** An IP address or "localhost". Default 127.0.0.1. */
  host?: string;
  /** Default 0, which picks a free port. */
  port?: number;
}

/** The kernel caps it. Node's default of 511 drops connections that arrive in a burst. */
const BACKLOG = 4096;

const ADVICE: Readonly<Record<string, string>> = {
  EADDRINUSE: " Another program has that port.",
  EADDRNOTAVAIL: " This machine does not have that address.",
  EACCES: " That port needs more privileges.",
};

/** Names are not taken, as what one resolves to would decide whether credentials are needed. */
export function readListenAddress({ host = "localhost", port = 0 }: ListenAddress): Required<ListenAddress> {
  const address = readAddress(host === "localhost" ? "127.0.0.1" : host);
  if (!address) throw new ConfigError('host: must be an IP address, such as "127.0.0.1", "0.0.0.0" or "::".');
  return { host: address.text, port: within("port", () => readInteger(port, 0, 65_535)) };
}

export function isLoopback(host: string): boolean {
  const address = readAddress(host);
  return address !== undefined && inAny(LOOPBACK, unwrap(address.ip));
}

export async function listen(server: Server, { host, port }: Required<ListenAddress>): Promise<AddressInfo> {
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), "listening");
    return server.address() as AddressInfo;
  } catch (error) {
    const code = codeOf(error);
    const message = `Could not listen on ${bracketed(host)}:${port} (${code}).${ADVICE[code] ?? ""}`;
    throw Object.assign(new Error(message), { code });
  }
}

/** A URL that a client on this machine can use. */
export function urlOf({ address, port }: AddressInfo, scheme = "http"): string {
  const host = { "0.0.0.0": "127.0.0.1", "::": "::1" }[address] ?? address;
  return `${scheme}://${bracketed(host)}:${port}`;
}
