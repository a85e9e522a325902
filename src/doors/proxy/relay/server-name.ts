// One address often serves many sites, and the name in a TLS hello picks among them.
import type { Socket } from "node:net";
import { HelloReader, startsLikeTls } from "./client-hello.js";

/** Says whether a tunnel may ask for a TLS server name. It gets "" for a hello that cannot be read. */
export type AllowsName = (name: string) => boolean;

/** A fatal `access_denied` alert, which TLS clients report by that name. */
const ACCESS_DENIED = Buffer.from([21, 3, 3, 0, 2, 2, 49]);

/**
 * Holds a client's first bytes until they are known not to ask for a refused name, and then hands them to `onPassed`,
 * which takes over reading. Otherwise it closes the connection, and none of them is passed on.
 */
export function screenServerName(client: Socket, allowsName: AllowsName, onPassed: (held: Buffer) => void): void {
  const reader = new HelloReader();

  function refuse(): void {
    client.write(ACCESS_DENIED);
    client.destroySoon();
  }

  function onData(bytes: Buffer): void {
    const opening = reader.read(bytes);
    if (opening.kind === "incomplete") return;
    client.off("data", onData).off("end", onEnd);
    if (opening.kind === "nameless" || allowsName(opening.kind === "named" ? opening.name : "")) {
      onPassed(reader.received);
    } else refuse();
  }

  /** A hello that is cut short may already hold its name. */
  function onEnd(): void {
    client.off("data", onData);
    if (!startsLikeTls(reader.received) || allowsName("")) onPassed(reader.received);
    else refuse();
  }

  if (client.readableEnded) onEnd();
  else client.on("data", onData).on("end", onEnd).resume();
}
