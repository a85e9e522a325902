import type { AddressInfo } from "node:net";
import type { Ip } from "../../../core/address/ip.js";
import { inAny } from "../../../core/address/range.js";
import { LOOPBACK, UNSPECIFIED } from "../../../core/address/special.js";
import { unwrap } from "../../../core/address/wrapped.js";
import { readAddress } from "../../../core/verdict/answer.js";
import { isOwnAddress } from "../../../gate/own-addresses.js";

/** The addresses that the proxy listens on in this network namespace. */
export class OwnListeners {
  readonly #bound: { readonly ip: Ip; readonly port: number }[] = [];

  add({ address, port }: Pick<AddressInfo, "address" | "port">): void {
    this.#bound.push({ ip: unwrap(readAddress(address)?.ip ?? 0), port });
  }

  hasPort(port: number): boolean {
    return this.#bound.some((listener) => listener.port === port);
  }

  /** Whether a connection to that address could arrive at one of them. */
  readonly has = (address: Ip, port: number): boolean =>
    this.#bound.some((listener) => {
      if (listener.port !== port) return false;
      const ip = unwrap(address);
      if (ip === listener.ip || inAny(UNSPECIFIED, ip)) return true;
      return inAny(UNSPECIFIED, listener.ip) && (inAny(LOOPBACK, ip) || isOwnAddress(ip));
    });
}
