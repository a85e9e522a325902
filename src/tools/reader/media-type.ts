import { ReadError } from "./errors.js";

export interface MediaType {
  /** Lower case, with no parameters. Empty if the header is missing or malformed. */
  readonly essence: string;
  readonly charset: string | undefined;
}

export type Kind = "html" | "pdf" | "text";

const HTML = /^(?:text\/html|application\/xhtml\+xml)$/;
const TEXT = /^text\/|[/+](?:json|xml|yaml)$/;
const BINARY = /^(?:image|audio|video|font|model)\/|^application\/(?:zip|gzip|zstd|wasm|x-(?:tar|gzip|xz|bzip2|7z))/;
const HTML_START = /^(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|head|body|title|meta|div|h1|p|table|!--)[\s>]/i;
/** PHP calls whatever it sends text/html unless told otherwise. */
const JSON_START = /^(?:\xef\xbb\xbf)?[\s[]*[{[]\s*"/;
const UTF16_MARK = /^(?:\xff\xfe|\xfe\xff)/;
/** The MIME Sniffing standard's "binary data byte". */
const BINARY_BYTE = /[\0-\x08\x0b\x0e-\x1a\x1c-\x1f]/;

export function readMediaType(header: string | undefined): MediaType {
  return {
    essence: /^([\w.+-]{1,40}\/[\w.+-]{1,100})\s*(?:[;,]|$)/.exec(header ?? "")?.[1]?.toLowerCase() ?? "",
    charset: /;\s*charset\s*=\s*["']?([\w.:-]+)/i.exec(header ?? "")?.[1],
  };
}

export function unsupported({ essence }: MediaType): ReadError {
  const type = essence ? ` (${essence})` : "";
  return new ReadError("unsupported-type", `The response is binary data${type}. Only HTML, text and PDF can be read.`);
}

/** Whether the header alone shows that the body is not worth downloading. */
export const isBinaryType = ({ essence }: MediaType): boolean => BINARY.test(essence) && !TEXT.test(essence);

/** Servers often give a vague type or none, so the first bytes have a say. Undefined is binary data. */
export function kindOf({ essence, charset }: MediaType, body: Buffer): Kind | undefined {
  const start = body.toString("latin1", 0, 1024);
  if (start.startsWith("%PDF-") || (essence === "application/pdf" && start.includes("%PDF-"))) return "pdf";
  const isWide = UTF16_MARK.test(start) || /^utf-16/i.test(charset ?? "");
  const isTypedText = HTML.test(essence) || TEXT.test(essence);
  // A stray control character does not make a page binary, but an image sent as text/plain is full of them.
  if (!isWide && start.split(BINARY_BYTE).length - 1 > (isTypedText ? 16 : 0)) return undefined;
  if (JSON_START.test(start)) return "text";
  return HTML.test(essence) || (!isTypedText && HTML_START.test(start)) ? "html" : "text";
}
