import { decoderFor, SNIFF_BYTES } from "../../../config/encoding.js";
import { MAX_URL_LENGTH } from "../../../core/url/faults.js";
import { trimSpace, upTo } from "../../../core/url/text.js";

/** A longer line is refused whatever follows, so no more of it is kept. */
const MAX_LINE = MAX_URL_LENGTH * 2;

async function* decode(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  let head = Buffer.alloc(0);
  let decoder: ReturnType<typeof decoderFor> | undefined;
  for await (const chunk of bytes) {
    if (decoder) {
      yield decoder.decode(chunk, { stream: true });
      continue;
    }
    head = Buffer.concat([head, chunk]);
    if (head.length < SNIFF_BYTES) continue;
    decoder = decoderFor(head);
    yield decoder.decode(head, { stream: true });
  }
  yield decoder ? decoder.decode() : head.toString();
}

/** A lone CR ends a line only in a list that has no LF. Elsewhere it is a control character in a URL. */
async function* splitLines(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let separator: string | undefined;
  let partial = "";
  // The filler keeps a cut line from passing, should the part that was kept end in spaces.
  const capped = (line: string): string => (line.length > MAX_LINE ? `${line.slice(0, MAX_LINE)}x` : line);
  for await (const chunk of chunks) {
    const text = partial + chunk;
    separator ??= text.includes("\n") ? "\n" : text.length > MAX_LINE && text.includes("\r") ? "\r" : undefined;
    const lines = separator ? text.split(separator) : [text];
    partial = capped(lines.pop() ?? "");
    yield* lines.map(capped);
  }
  yield* partial.split(separator ?? "\r");
}

/** The URLs of a list as people save it, with their line numbers. */
export async function* readUrlList(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<{ url: string; line: number }> {
  let line = 0;
  for await (const text of splitLines(decode(bytes))) {
    line++;
    // Joining two files leaves a byte-order mark in the middle.
    const entry = trimSpace(text.replace(/^\ufeff+/, ""));
    // What follows a stray CR may be a line of its own to another reader, so it must not vanish into a comment.
    const url = entry.includes("\r") ? entry : trimSpace(upTo(entry, /(?:^|[ \t])#/));
    if (url.trim() !== "") yield { url, line };
  }
}
