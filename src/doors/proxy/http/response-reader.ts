// Requests are parsed by Node. Responses are read here, as Node's client and undici each cost more than all the rest
// of a request. No framing byte is passed on: the client gets a message written anew from what was understood.
import { parseResponseHead, type ResponseHead } from "./response-head.js";

export type ResponseFault = "bad-response" | "response-headers-too-large" | "no-response";

export interface ResponseListener {
  /** Informational responses too. */
  onHead(head: ResponseHead): void;
  /** The bytes are valid during the call only. */
  onBody(bytes: Buffer): void;
  /** `rest` holds any bytes after the response. */
  onEnd(head: ResponseHead, rest: Buffer): void;
  onFault(fault: ResponseFault): void;
}

type State = "head" | "sized-body" | "body-until-close" | "chunk-size" | "chunk" | "chunk-end" | "trailers" | "done";

const LF = 0x0a;
/** A fraction of a millisecond's work. */
const LINES_A_READ = 1024;
const NOTHING = Buffer.alloc(0);
const CHUNK_SIZE = /^0*([0-9a-f]{1,12})[ \t]*(?:;[\t -~\x80-\xff]*)?$/i;

/** Reads one HTTP/1.x response from the pieces that a socket gives. */
export class ResponseReader {
  readonly #listener: ResponseListener;
  readonly #isHeadRequest: boolean;
  readonly #maxHeadBytes: number;
  #state: State = "head";
  #head: ResponseHead | undefined;
  #lines: string[] = [];
  #partialLine = "";
  /** Bytes read as lines since the last byte of body, so that nothing but the body can be endless. */
  #lineBytes = 0;
  #remaining = 0;
  #isComplete = false;

  constructor(listener: ResponseListener, method: string | undefined, maxHeadBytes: number) {
    this.#listener = listener;
    this.#isHeadRequest = method === "HEAD";
    this.#maxHeadBytes = maxHeadBytes;
  }

  /**
   * Says how many bytes it took: it stops after so many lines, and must then be given the rest.
   *
   * It moves the chunks in `bytes` together, in place. Passed on one by one, tiny chunks would each cost a write, and
   * many times their size while a client is slow.
   */
  read(bytes: Buffer): number {
    let offset = 0;
    let lines = 0;
    let bodyStart = 0;
    let bodyEnd = 0;
    while (offset < bytes.length && lines < LINES_A_READ && this.#state !== "done" && !this.#isComplete) {
      const start = offset;
      const isBody = this.#state === "sized-body" || this.#state === "chunk" || this.#state === "body-until-close";
      offset = isBody ? this.#readBody(bytes, start) : this.#readLine(bytes, start);
      if (!isBody) {
        lines++;
        continue;
      }
      if (bodyEnd === 0) bodyStart = bodyEnd = start;
      else bytes.copyWithin(bodyEnd, start, offset);
      bodyEnd += offset - start;
    }
    if (bodyEnd > 0 && this.#state !== "done") this.#listener.onBody(bytes.subarray(bodyStart, bodyEnd));
    if (this.#isComplete) this.#end(offset < bytes.length ? bytes.subarray(offset) : NOTHING);
    return this.#state === "done" ? bytes.length : offset;
  }

  /** The other side has ended the connection in good order. */
  finish(): void {
    if (this.#state === "body-until-close") this.#end(NOTHING);
    else if (this.#state !== "done") this.#fail("no-response");
  }

  /** No listener is called after this. */
  stop(): void {
    this.#state = "done";
    this.#isComplete = false;
  }

  #end(rest: Buffer): void {
    this.stop();
    this.#listener.onEnd(this.#head as ResponseHead, rest);
  }

  #fail(fault: ResponseFault): void {
    this.stop();
    this.#listener.onFault(fault);
  }

  #readBody(bytes: Buffer, offset: number): number {
    const end = Math.min(bytes.length, offset + this.#remaining);
    this.#remaining -= end - offset;
    this.#lineBytes = 0;
    if (this.#remaining === 0) {
      if (this.#state === "chunk") this.#state = "chunk-end";
      else this.#isComplete = true;
    }
    return end;
  }

  #readLine(bytes: Buffer, offset: number): number {
    const lineFeed = bytes.indexOf(LF, offset);
    const end = lineFeed < 0 ? bytes.length : lineFeed + 1;
    this.#lineBytes += end - offset;
    if (this.#lineBytes > this.#maxHeadBytes) {
      this.#fail(this.#state === "head" ? "response-headers-too-large" : "bad-response");
      return end;
    }
    const text = this.#partialLine + bytes.toString("latin1", offset, end);
    this.#partialLine = lineFeed < 0 ? text : "";
    if (lineFeed >= 0) this.#onLine(text.slice(0, text.endsWith("\r\n") ? -2 : -1));
    return end;
  }

  #onLine(line: string): void {
    if (this.#state === "head") this.#onHeadLine(line);
    else if (this.#state === "chunk-size") this.#onChunkSize(line);
    else if (this.#state === "trailers") this.#isComplete = line === "";
    else if (line === "") this.#state = "chunk-size";
    else this.#fail("bad-response");
  }

  #onHeadLine(line: string): void {
    const isFolded = (line[0] === " " || line[0] === "\t") && this.#lines.length > 1;
    // Another protocol's greeting has no blank line to wait for.
    if (this.#lines.length === 0 && line !== "" && !line.startsWith("HTTP/")) this.#fail("bad-response");
    else if (isFolded) this.#lines.push(`${this.#lines.pop()} ${line.replace(/^[ \t]+/, "")}`);
    else if (line !== "") this.#lines.push(line);
    else if (this.#lines.length > 0) this.#onHead(parseResponseHead(this.#lines));
  }

  #onHead(head: ResponseHead | undefined): void {
    this.#lines = [];
    if (!head) {
      this.#fail("bad-response");
      return;
    }
    if (head.status >= 200 || head.status === 101) this.#expectBody(head);
    this.#listener.onHead(head);
  }

  /** RFC 9112 section 6.3. */
  #expectBody(head: ResponseHead): void {
    const { status, chunked, contentLength } = head;
    this.#head = head;
    this.#lineBytes = 0;
    this.#remaining = contentLength ?? Number.POSITIVE_INFINITY;
    if (this.#isHeadRequest || status === 101 || status === 204 || status === 304 || contentLength === 0) {
      this.#isComplete = true;
    } else if (chunked) this.#state = "chunk-size";
    else this.#state = contentLength === undefined ? "body-until-close" : "sized-body";
  }

  #onChunkSize(line: string): void {
    const size = CHUNK_SIZE.exec(line)?.[1];
    if (size === undefined) {
      this.#fail("bad-response");
      return;
    }
    this.#remaining = Number.parseInt(size, 16);
    this.#state = this.#remaining === 0 ? "trailers" : "chunk";
  }
}
