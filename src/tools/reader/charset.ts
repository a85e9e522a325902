// Node 20's own TextDecoder garbles windows-1252, four-byte GB18030 and extended EUC-KR.
import { isUtf8 } from "node:buffer";
import { createRequire } from "node:module";
import { legacyHookDecode, normalizeEncoding } from "@exodus/bytes/encoding.js";

type Sniff = (
  bytes: Uint8Array,
  options: { xml: boolean; transportLayerEncodingLabel: string | undefined; defaultEncoding: string },
) => string;

const SEARCHED_BYTES = 64 * 1024;
const XML_DECLARATION = /^<\?xml[^>]{0,100}encoding\s*=\s*["']([\w.:-]+)/;
const META_CHARSET = /<meta[^<>]{0,200}charset\s{0,9}=[\s"']{0,9}([\w.:-]+)/i;

function isMostlyUtf8(bytes: Buffer): boolean {
  const text = bytes.toString("utf8", 0, SEARCHED_BYTES * 16).replace(/[\0-\x7f]+/g, "");
  return text.replaceAll("\ufffd", "").length > 0.8 * text.length;
}

/** For a body that declares nothing where the HTML standard looks, which is its first 1,024 bytes. */
function guessEncoding(bytes: Buffer, isHtml: boolean): string {
  if (isUtf8(bytes)) return "utf-8";
  const start = bytes.toString("latin1", 0, SEARCHED_BYTES);
  const label = XML_DECLARATION.exec(start)?.[1] ?? (isHtml ? META_CHARSET.exec(start)?.[1] : undefined);
  const declared = normalizeEncoding(label ?? "");
  // A declaration that could be read as ASCII is not in UTF-16.
  if (declared && !declared.startsWith("utf-16")) return declared;
  return isMostlyUtf8(bytes) ? "utf-8" : "windows-1252";
}

function declaredEncoding(bytes: Buffer, charset: string | undefined, isHtml: boolean): string {
  const sniff = createRequire(import.meta.url)("html-encoding-sniffer") as Sniff;
  try {
    return sniff(bytes, { xml: !isHtml, transportLayerEncodingLabel: charset, defaultEncoding: "" });
  } catch {
    // It throws on a <meta> whose content ends in "charset" or "charset=".
    return "";
  }
}

/** A byte-order mark outranks the header's charset, which outranks `<meta>`. */
export function decodeBody(bytes: Buffer, charset: string | undefined, isHtml: boolean): string {
  return legacyHookDecode(bytes, declaredEncoding(bytes, charset, isHtml) || guessEncoding(bytes, isHtml));
}
