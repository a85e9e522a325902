import { isUtf8 } from "node:buffer";
import { decodeBuffer } from "encoding-sniffer";
import { ReadError } from "./errors.js";

/** The HTML standard looks for `<meta charset>` in the first 1,024 bytes, but browsers honour a later one too. */
const SEARCHED_IN_HTML = 64 * 1024;

/** Other text may quote a `<meta>`, so the search ends after its byte-order mark or its XML declaration. */
const searchedInText = (bytes: Buffer): number => bytes.subarray(0, 200).indexOf("?>") + 4;

/** A byte-order mark outranks the header's charset, which outranks `<meta>`. */
export function decodeBody(bytes: Buffer, charset: string | undefined, isHtml: boolean): string {
  try {
    return decodeBuffer(bytes, {
      transportLayerEncodingLabel: charset,
      maxBytes: isHtml ? SEARCHED_IN_HTML : searchedInText(bytes),
      defaultEncoding: isUtf8(bytes) ? "utf-8" : "windows-1252",
    });
  } catch {
    throw new ReadError("unreadable", "The page is in a charset that browsers no longer read, such as ISO-2022-KR.");
  }
}
