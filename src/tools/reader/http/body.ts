// Where a response's body ends (RFC 9112, section 6.3). No second response follows on the connection.
import { type ByteReader, broken } from "./byte-reader.js";
import { agreedValue, type Head, listIn } from "./head.js";

const LONGEST_CHUNK_LINE = 16 * 1024;

const cutShort = (): Error => broken("was cut short: the connection closed before the end of its body");

async function* bytesOf(input: ByteReader, length: number): AsyncGenerator<Buffer> {
  for (let left = length; left > 0; ) {
    const bytes = await input.read(left);
    if (!bytes && length === Number.POSITIVE_INFINITY) return;
    if (!bytes) throw cutShort();
    left -= bytes.length;
    yield bytes;
  }
}

async function* dechunked(input: ByteReader): AsyncGenerator<Buffer> {
  for (;;) {
    const line = await input.through(LONGEST_CHUNK_LINE);
    if (line === "") throw cutShort();
    // The line break after a chunk's data.
    if (line.trim() === "") continue;
    const size = /^[ \t]*([0-9a-f]{1,16})[ \t]*(?:;[^\n]*)?\r?\n$/i.exec(line)?.[1];
    if (size === undefined) throw broken("has a chunk whose size cannot be read");
    const length = Number.parseInt(size, 16);
    if (length === 0) return;
    yield* bytesOf(input, length);
  }
}

/** The body as it was sent, still compressed. */
export function framedBody(head: Head, input: ByteReader): AsyncGenerator<Buffer> {
  if (head.status === 204) return bytesOf(input, 0);
  if (listIn(head, "transfer-encoding").includes("chunked")) return dechunked(input);
  const length = agreedValue(listIn(head, "content-length"), "Content-Length") ?? "";
  return bytesOf(input, /^\d{1,15}$/.test(length) ? Number(length) : Number.POSITIVE_INFINITY);
}
