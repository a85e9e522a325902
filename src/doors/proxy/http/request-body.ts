import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { isChunked } from "./request-head.js";

/** All that has arrived, in one piece. Passed on one by one, tiny chunks would each cost a write. */
function readAll(request: IncomingMessage): Buffer | undefined {
  const pieces: Buffer[] = [];
  for (let piece = request.read(); piece !== null; piece = request.read()) pieces.push(piece);
  return pieces.length > 1 ? Buffer.concat(pieces) : pieces[0];
}

/** Sends a request's body at the pace of its destination. The function that it gives stops that. */
export function sendBody(request: IncomingMessage, destination: Socket): () => void {
  const chunked = isChunked(request);

  function send(): void {
    const bytes = destination.writableNeedDrain ? undefined : readAll(request);
    if (!bytes) return;
    destination.cork();
    if (chunked) destination.write(`${bytes.length.toString(16)}\r\n`);
    destination.write(bytes);
    if (chunked) destination.write("\r\n");
    destination.uncork();
  }

  function finish(): void {
    if (chunked) destination.write("0\r\n\r\n");
  }

  request.on("readable", send).on("end", finish);
  destination.on("drain", send);
  return () => {
    destination.off("drain", send);
    request.off("readable", send).off("end", finish);
    // With a listener, the stream flows again once Node has seen that nobody waits for `readable`.
    request.on("data", () => {});
  };
}
