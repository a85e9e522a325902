import { once } from "node:events";
import type { Socket } from "node:net";
import { type ConnectionOptions, connect, type TLSSocket } from "node:tls";
import type { Host } from "../../core/url/host.js";

const FOR_HTTP = { ALPNProtocols: ["http/1.1"] };

/** After a handshake, Node reports a TLS error but leaves the socket open, and keeps all that the peer goes on to send. */
function closeOnError(this: Socket): void {
  this.destroy();
}

/** Starts TLS on a connected socket, with SNI and the certificate check on the name. */
export async function startTls(
  socket: Socket,
  { host, ip }: Host,
  signal: AbortSignal,
  options: ConnectionOptions = FOR_HTTP,
): Promise<TLSSocket> {
  let secure: TLSSocket | undefined;
  try {
    secure = connect({ servername: ip === undefined ? host : "", ...options, socket, host });
    secure.on("error", closeOnError);
    await once(secure, "secureConnect", { signal });
    return secure;
  } catch (error) {
    (secure ?? socket).destroy();
    throw signal.aborted ? signal.reason : error;
  }
}
