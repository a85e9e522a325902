// Most connections open with a short, ordinary CONNECT. Setting up Node's parser for one head and taking it down again
// is a large part of what a tunnel costs, so that shape is read here. Anything else goes to Node's parser.
import type { IncomingHttpHeaders } from "node:http";

/** What admission reads of a request. */
export interface RequestHead {
  readonly method?: string;
  readonly url?: string;
  readonly httpVersion: string;
  readonly headers: IncomingHttpHeaders;
  readonly rawHeaders: readonly string[];
}

const MAX_BYTES = 1024;
const HEAD = /^CONNECT ([a-z0-9.-]+:[0-9]+) HTTP\/(1\.[01])\r\n((?:[A-Za-z-]+: [!-~](?:[ -~]*[!-~])?\r\n)*)\r\n$/;
/** None of these frames a message. */
const FIELD = /^(?:host|user-agent|accept|proxy-authorization|proxy-connection|connection)$/;

/** The request, if these bytes are exactly one ordinary CONNECT. Node's parser would give the same. */
export function readPlainConnect(bytes: Buffer, maxHeaderBytes: number): RequestHead | undefined {
  if (bytes[0] !== 0x43 || bytes.length > Math.min(MAX_BYTES, maxHeaderBytes)) return undefined;
  const match = HEAD.exec(bytes.toString("latin1"));
  if (!match) return undefined;
  const fields = match[3] as string;
  const headers: IncomingHttpHeaders = {};
  const rawHeaders: string[] = [];
  for (let start = 0; start < fields.length; ) {
    const colon = fields.indexOf(":", start);
    const end = fields.indexOf("\r", colon);
    const name = fields.slice(start, colon);
    const key = name.toLowerCase();
    if (!FIELD.test(key) || Object.hasOwn(headers, key)) return undefined;
    headers[key] = fields.slice(colon + 2, end);
    rawHeaders.push(name, headers[key]);
    start = end + 2;
  }
  return { method: "CONNECT", url: match[1], httpVersion: match[2] as string, headers, rawHeaders };
}
