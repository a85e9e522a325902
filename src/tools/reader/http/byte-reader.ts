import { ReadError } from "../errors.js";

const LINE_FEED = 0x0a;

/** The error for a response that cannot be read. `what` completes "The response ...", and never quotes the server. */
export const broken = (what: string): ReadError => new ReadError("network", `The response ${what}.`);

/** Reads a stream of bytes in whatever pieces a format needs. */
export class ByteReader {
  readonly #source: AsyncIterator<Buffer>;
  readonly #signal: AbortSignal;
  readonly #putBack: Buffer[] = [];

  constructor(source: AsyncIterable<Buffer>, signal: AbortSignal) {
    this.#source = source[Symbol.asyncIterator]();
    this.#signal = signal;
  }

  /** The next bytes that have arrived, `most` at the most. Undefined at the end. */
  async read(most = Number.POSITIVE_INFINITY): Promise<Buffer | undefined> {
    // Nested compression can keep us busy long after the connection has closed.
    this.#signal.throwIfAborted();
    const chunk: Buffer | undefined = this.#putBack.pop() ?? (await this.#source.next()).value;
    if (chunk) this.unread(chunk.subarray(most));
    return chunk?.subarray(0, most);
  }

  unread(bytes: Buffer): void {
    if (bytes.length > 0) this.#putBack.push(bytes);
  }

  /** Exactly `count` bytes, or fewer at the end. */
  async take(count: number): Promise<Buffer> {
    const parts: Buffer[] = [];
    for (let left = count; left > 0; ) {
      const part = await this.read(left);
      if (!part) break;
      parts.push(part);
      left -= part.length;
    }
    return Buffer.concat(parts);
  }

  async peek(count: number): Promise<Buffer> {
    const bytes = await this.take(count);
    this.unread(bytes);
    return bytes;
  }

  /** Latin-1 text up to and with the byte `last`. It lacks that byte if the stream ends or `most` bytes pass first. */
  async through(most: number, last = LINE_FEED): Promise<string> {
    let text = "";
    while (text.length < most) {
      const chunk = await this.read(most - text.length);
      if (!chunk) break;
      const end = chunk.indexOf(last) + 1;
      text += chunk.toString("latin1", 0, end || chunk.length);
      if (end === 0) continue;
      this.unread(chunk.subarray(end));
      break;
    }
    return text;
  }
}
