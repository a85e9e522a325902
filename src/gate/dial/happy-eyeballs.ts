import { connect, type Socket, type TcpNetConnectOpts } from "node:net";
import type { Address } from "../../core/verdict/answer.js";
import { OWN_DIAL } from "../own-dial.js";

const ATTEMPT_DELAY_MS = 250;
/** `Socket` sets these on its options anyway. On Node 20 it is built several times faster if they are there already. */
const PRESET = { emitClose: false, autoDestroy: true, decodeStrings: false };
const MARK = { [OWN_DIAL]: true };

export type SocketOptions = Pick<TcpNetConnectOpts, "allowHalfOpen" | "localAddress" | "onread">;

/** Alternates the families, starting with the one that the resolver put first. */
function interleave(addresses: readonly Address[]): Address[] {
  const isFirstFamily = ({ ip }: Address): boolean => typeof ip === typeof addresses[0]?.ip;
  const others = addresses.filter((address) => !isFirstFamily(address));
  return [...addresses.filter(isFirstFamily).flatMap((address) => [address, ...others.splice(0, 1)]), ...others];
}

/** A socket on its way, which can be given up. */
export interface Attempt {
  readonly socket: Promise<Socket>;
  cancel(reason: unknown): void;
}

/**
 * Races the addresses as in RFC 8305. Node's `autoSelectFamily` is not used: it ends an attempt when it starts the
 * next, so a host more than 250 ms away fails whenever its other family is unreachable.
 */
export function connectToAny(addresses: readonly Address[], port: number, options: SocketOptions): Attempt {
  const { allowHalfOpen, localAddress, onread } = options;
  const queue = addresses.length > 1 ? interleave(addresses) : [...addresses];
  const racing = new Set<Socket>();
  let delay: NodeJS.Timeout | undefined;
  let cancel: Attempt["cancel"] = () => {};

  const socket = new Promise<Socket>((resolve, reject) => {
    function endRace(): void {
      clearTimeout(delay);
      for (const loser of racing) loser.destroy();
      racing.clear();
    }

    cancel = (reason) => {
      endRace();
      reject(reason);
    };

    function tryNext(lastError?: unknown): void {
      clearTimeout(delay);
      const address = queue.shift();
      if (!address) {
        if (racing.size === 0) reject(lastError);
        return;
      }
      let candidate: Socket;
      try {
        candidate = connect({
          host: address.text,
          port,
          noDelay: true,
          allowHalfOpen,
          localAddress,
          onread,
          ...PRESET,
          ...MARK,
        });
      } catch (error) {
        tryNext(error);
        return;
      }
      racing.add(candidate);
      // The listener stays on the winner, so that an error before its new owner listens cannot end the process.
      candidate.on("error", (error) => racing.delete(candidate) && tryNext(error));
      candidate.once("connect", () => {
        racing.delete(candidate);
        endRace();
        resolve(candidate);
      });
      if (queue.length > 0) delay = setTimeout(tryNext, ATTEMPT_DELAY_MS);
    }
    tryNext();
  });
  return { socket, cancel };
}

export async function untilAborted(attempt: Attempt, signal: AbortSignal): Promise<Socket> {
  const cancel = (): void => attempt.cancel(signal.reason);
  signal.addEventListener("abort", cancel);
  try {
    return await attempt.socket;
  } finally {
    signal.removeEventListener("abort", cancel);
  }
}
