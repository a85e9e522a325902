import type { Socket } from "node:net";

const MAX_REPLY_BYTES = 16 * 1024;

/** Asks a proxy for a tunnel, and gives the status of its reply. Bytes after the reply stay in the socket. */
export function requestTunnel(
  socket: Socket,
  authority: string,
  headers: Readonly<Record<string, string | undefined>>,
  signal: AbortSignal,
): Promise<number> {
  return new Promise((resolve, reject) => {
    let received = Buffer.alloc(0);

    function finish(settle: () => void): void {
      socket.off("readable", read).off("end", fail).off("close", fail);
      signal.removeEventListener("abort", fail);
      settle();
    }

    function fail(): void {
      finish(() => reject(signal.aborted ? signal.reason : socket.errored));
    }

    function read(): void {
      for (let chunk: Buffer | null = socket.read(); chunk !== null; chunk = socket.read()) {
        received = Buffer.concat([received, chunk]);
      }
      const text = received.toString("latin1", 0, MAX_REPLY_BYTES);
      const blankLine = /\r?\n\r?\n/.exec(text);
      if (!blankLine && received.length < MAX_REPLY_BYTES) return;
      const status = /^HTTP\/1\.[01] (\d{3})\b/.exec(text)?.[1];
      finish(() => {
        if (!blankLine || status === undefined) return reject({ code: "EPROTO" });
        socket.unshift(received.subarray(blankLine.index + blankLine[0].length));
        resolve(Number(status));
      });
    }

    socket.on("readable", read).on("end", fail).on("close", fail);
    signal.addEventListener("abort", fail);
    const fields = Object.entries({ Host: authority, ...headers }).filter(([, value]) => value !== undefined);
    socket.write(
      `CONNECT ${authority} HTTP/1.1\r\n${fields.map(([name, value]) => `${name}: ${value}\r\n`).join("")}\r\n`,
    );
    if (signal.aborted || socket.destroyed) fail();
  });
}
