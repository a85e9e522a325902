// The SDK's transport closes for good, and in silence, when a message outgrows its buffer. So none that long reaches it.
import { Transform } from "node:stream";

export const MAX_MESSAGE_BYTES = 10 * 1024 * 1024;
const NEWLINE = 0x0a;
/** How much of each end of an oversized message is searched for its id. */
const EDGE_BYTES = 1024;

const STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const ID = String.raw`"id"\s*:\s*(-?\d+|${STRING})\s*`;
const OTHER_MEMBER = String.raw`\s*"\w+"\s*:\s*${STRING}\s*`;
const ID_BEFORE_PARAMS = new RegExp(String.raw`^\s*\{(?:${OTHER_MEMBER},)*\s*${ID},`);
const ID_AFTER_PARAMS = new RegExp(String.raw`${ID}(?:,${OTHER_MEMBER})*\}\s*$`);

export type RequestId = string | number | null;

/** A message's bulk is its `params`, so its id stands near one end. */
function idOf(start: Buffer, end: Buffer): RequestId {
  const [, id = "null"] = ID_BEFORE_PARAMS.exec(String(start)) ?? ID_AFTER_PARAMS.exec(String(end)) ?? [];
  try {
    return JSON.parse(id);
  } catch {
    return null;
  }
}

/** Passes on one whole line at a time. A line over the limit is dropped, and `onOversized` is told its id. */
export function boundedLines(onOversized: (id: RequestId) => void): Transform {
  let parts: Buffer[] = [];
  let size = 0;
  /** Set once the line is known to be too long. From then on `parts` holds only its end. */
  let start: Buffer | undefined;

  function add(part: Buffer): void {
    parts.push(part);
    size += part.length;
    if (size <= MAX_MESSAGE_BYTES) return;
    const held = Buffer.concat(parts);
    start ??= held.subarray(0, EDGE_BYTES);
    parts = [held.subarray(-EDGE_BYTES)];
  }

  return new Transform({
    // Lines that were joined again could outgrow the transport's buffer together.
    readableObjectMode: true,
    transform(chunk: Buffer, _, done) {
      let from = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, from)) {
        add(chunk.subarray(from, end + 1));
        if (start) onOversized(idOf(start, Buffer.concat(parts)));
        else this.push(Buffer.concat(parts));
        [parts, size, start, from] = [[], 0, undefined, end + 1];
      }
      add(chunk.subarray(from));
      done();
    },
  });
}
