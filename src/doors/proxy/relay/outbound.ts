import type { Socket } from "node:net";
import type { Writable } from "node:stream";
import { startDial } from "../../../gate/dial/dial.js";
import type { Admitted } from "../admission/admission.js";

const READ_BYTES = 512 * 1024;
const SMALL_BYTES = 32 * 1024;
const MAX_SPARE_BUFFERS = 16;

// One buffer serves every destination, so a large read costs no allocation and an idle socket holds no memory.
const shared = Buffer.allocUnsafeSlow(READ_BYTES);
const spares: Buffer[] = [];

/**
 * Dials an admitted request's destination, and gives up if its client goes. The socket's `data` events only lend
 * their bytes, so pass them on with `writeCopy`.
 */
export async function dialOutbound(
  { gate, route, via }: Pick<Admitted, "gate" | "route"> & { readonly via?: string },
  client: Socket,
  timeoutMs: number,
  tls = false,
): Promise<Socket> {
  let socket: Socket | undefined;
  const callback = (length: number): boolean => {
    socket?.emit("data", shared.subarray(0, length));
    return true;
  };
  const onread = { buffer: shared, callback };
  const tunnelHeaders = via === undefined ? undefined : { Via: via };
  const dialling = startDial(gate, route, { tls, timeoutMs, tunnelHeaders, allowHalfOpen: true, onread });
  client.on("close", dialling.abort);
  try {
    socket = await dialling.socket;
    return socket;
  } finally {
    client.off("close", dialling.abort);
  }
}

/** Large copies reuse their buffers, as allocating costs more than copying. */
export function writeCopy(stream: Writable, bytes: Buffer): boolean {
  if (bytes.length <= SMALL_BYTES || bytes.length > READ_BYTES) return stream.write(Buffer.from(bytes));
  const buffer = spares.pop() ?? Buffer.allocUnsafeSlow(READ_BYTES);
  return stream.write(buffer.subarray(0, bytes.copy(buffer)), (error) => {
    if (!error && spares.length < MAX_SPARE_BUFFERS) spares.push(buffer);
  });
}

/**
 * A destination may answer an upload early and close. Node would destroy the socket at the write that then fails,
 * with the answer unread, so writes fail in silence for as long as there may be more to read.
 */
export function readOnAfterFailedWrite(socket: Socket, onFailure?: (error: Error) => void): void {
  type Done = (error?: Error | null) => void;
  const { _write: write, _writev: writeMany } = socket;
  function forgiving(done: Done): Done {
    return (error) => {
      if (error) onFailure?.(error);
      done(socket.readableEnded ? error : undefined);
    };
  }
  socket._write = (bytes, encoding, done) => write.call(socket, bytes, encoding, forgiving(done));
  socket._writev = (pieces, done) => writeMany?.call(socket, pieces, forgiving(done));
}
