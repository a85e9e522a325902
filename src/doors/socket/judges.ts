// What the installed guards say of one connection, in the forms that node:net expects.
import type { LookupFunction } from "node:net";

export interface Destination {
  readonly host: unknown;
  readonly port: number;
}

/** One installed guard. Copies of samehost of different versions call each other's, so this shape must not change. */
export interface Judge {
  /** All that needs no DNS. For a literal that is the whole judgement. */
  refuseAtOnce(destination: Destination): Error | undefined;
  /** For a name: the addresses that may be dialled. */
  addressesOf(destination: Destination): Promise<string[]>;
}

/** Clients decide by these codes whether to try again, so a failed lookup keeps the look of Node's. */
export function lookupError(hostname: unknown, code: string, cause?: Error): Error {
  const error = new Error(`getaddrinfo ${code} ${hostname}`, cause && { cause });
  return Object.assign(error, { code, syscall: "getaddrinfo", hostname });
}

export function refusalOf(judges: readonly Judge[], destination: Destination): Error | undefined {
  for (const judge of judges) {
    const refusal = judge.refuseAtOnce(destination);
    if (refusal) return refusal;
  }
  return undefined;
}

/** Gives only the addresses that every judge allows. */
export function lookupOf(judges: readonly Judge[], destination: Destination): LookupFunction {
  async function lookUp(wanted: number): Promise<{ address: string; family: number }[]> {
    const [first = [], ...others] = await Promise.all(judges.map((judge) => judge.addressesOf(destination)));
    const found = first
      .filter((address) => others.every((addresses) => addresses.includes(address)))
      .map((address) => ({ address, family: address.includes(":") ? 6 : 4 }))
      .filter(({ family }) => !wanted || family === wanted);
    if (found.length === 0) throw lookupError(destination.host, "ENOTFOUND");
    return found;
  }
  // `nextTick` leaves the promise, so that a listener that throws is an uncaught exception, as it would have been.
  return (_, { family = 0, all }, done) =>
    void lookUp(Number(String(family).slice(-1))).then(
      (found) =>
        all ? process.nextTick(done, null, found) : process.nextTick(done, null, found[0]?.address, found[0]?.family),
      (error: unknown) => process.nextTick(done, error),
    );
}
