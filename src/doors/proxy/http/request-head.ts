import type { IncomingMessage } from "node:http";
import { authorityOf } from "../../../core/url/target.js";
import { upTo } from "../../../core/url/text.js";
import type { Admitted } from "../admission/admission.js";
import { endToEnd, formatHead, tokensOf } from "./headers.js";

export const isChunked = ({ headers }: IncomingMessage): boolean => headers["transfer-encoding"] !== undefined;

export const hasBody = (request: IncomingMessage): boolean =>
  isChunked(request) || Number(request.headers["content-length"]) > 0;

/** The host comes from the judged target and the framing from Node's parser, whatever the client's headers say. */
export function requestHead(request: IncomingMessage, { route, via }: Admitted, isUpgrade: boolean): string {
  const { connection, "content-length": length } = request.headers;
  const passedOn = endToEnd(request.rawHeaders, [...tokensOf(connection), "via"]);
  const headers = ["Host", authorityOf(route.target), ...passedOn, "Via", via];
  if (isChunked(request)) headers.push("Transfer-Encoding", "chunked");
  else if (length !== undefined) headers.push("Content-Length", String(BigInt(length)));
  if (isUpgrade) headers.push("Connection", "Upgrade", "Upgrade", "websocket");
  const path = upTo(route.target.resource, /#/);
  return formatHead(`${request.method} ${path.startsWith("/") ? "" : "/"}${path} HTTP/1.1`, headers);
}
