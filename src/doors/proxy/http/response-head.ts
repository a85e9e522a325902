import { trimSpace } from "../../../core/url/text.js";
import { tokensOf } from "./headers.js";

export interface ResponseHead {
  readonly version: "1.0" | "1.1";
  readonly status: number;
  readonly reason: string;
  readonly headers: readonly string[];
  readonly connection: readonly string[];
  readonly contentLength: number | undefined;
  readonly chunked: boolean;
  readonly upgrade: string | undefined;
  readonly keepAlive: boolean;
}

const STATUS_LINE = /^HTTP\/1\.([01]) ([1-9][0-9]{2})(?: ([\t -~\x80-\xff]*))?$/;
const FIELD_LINE = /^[!#$%&'*+.^_`|~\w-]+[ \t]*:[\t -~\x80-\xff]*$/;
const FRAMING = /^(?:content-length|transfer-encoding)$/i;

/** Reads the lines of a head (RFC 9112). Undefined if it is malformed, or could give its body two lengths. */
export function parseResponseHead(lines: readonly string[]): ResponseHead | undefined {
  const statusLine = STATUS_LINE.exec(lines[0] ?? "");
  if (!statusLine) return undefined;
  const isHttp11 = statusLine[1] === "1";
  const headers: string[] = [];
  const connection: string[] = [];
  let contentLength: number | undefined;
  let chunked = false;
  let upgrade: string | undefined;

  for (let index = 1; index < lines.length; index++) {
    const line = lines[index] as string;
    if (!FIELD_LINE.test(line)) return undefined;
    const colon = line.indexOf(":");
    // A proxy must remove space before the colon (RFC 9112 section 5.1). Where that decides the length, it is a fault.
    const name = line.slice(0, colon).trimEnd();
    if (name.length < colon && FRAMING.test(name)) return undefined;
    const value = trimSpace(line.slice(colon + 1));
    headers.push(name, value);
    switch (name.toLowerCase()) {
      case "content-length":
        if (!/^[0-9]{1,15}$/.test(value) || (contentLength ?? Number(value)) !== Number(value)) return undefined;
        contentLength = Number(value);
        break;
      case "transfer-encoding":
        if (chunked || !isHttp11 || value.toLowerCase() !== "chunked") return undefined;
        // With a tab after the word, some parsers read the body until the connection closes.
        if (line.includes("\t", line.trimEnd().length)) return undefined;
        chunked = true;
        break;
      case "connection":
        for (const token of tokensOf(value)) connection.push(token);
        break;
      case "upgrade":
        upgrade = value;
    }
  }
  if (chunked && contentLength !== undefined) return undefined;
  const keepAlive = !connection.includes("close") && (isHttp11 || connection.includes("keep-alive"));
  const [status, reason] = [Number(statusLine[2]), statusLine[3] ?? ""];
  return {
    version: isHttp11 ? "1.1" : "1.0",
    status,
    reason,
    headers,
    connection,
    contentLength,
    chunked,
    upgrade,
    keepAlive,
  };
}
