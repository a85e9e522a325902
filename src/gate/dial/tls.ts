import { once } from "node:events";
import type { Socket } from "node:net";
import { connect, type TLSSocket } from "node:tls";
import type { Host } from "../../core/url/host.js";

/** Starts TLS on a connected socket, with SNI and the certificate check on the name. */
export async function startTls(socket: Socket, { host, ip }: Host, signal: AbortSignal): Promise<TLSSocket> {
  const secure = connect({ socket, host, servername: ip === undefined ? host : "", ALPNProtocols: ["http/1.1"] });
  secure.on("error", () => {});
  try {
    await once(secure, "secureConnect", { signal });
    return secure;
  } catch (error) {
    secure.destroy();
    throw signal.aborted ? signal.reason : error;
  }
}
