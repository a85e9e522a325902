// A response's status and headers, read as leniently as a browser reads them.
import { MAX_HEADER_BYTES } from "../../../doors/fetch/hops.js";
import { type ByteReader, broken } from "./byte-reader.js";

export interface Head {
  readonly status: number;
  /** The values of each header, by its lower-case name. A value has one character for each byte. */
  readonly headers: ReadonlyMap<string, readonly string[]>;
}

const STATUS_LINE = /^\s*HTTP\/\d(?:\.\d)?[ \t]+([1-9]\d\d)(?!\d)/i;

/** `trim` would also take 0xA0, which is the last byte of "à" in UTF-8, and control characters that must be refused. */
const withoutBlanks = (text: string): string => /[^ \t](?:.*[^ \t])?/s.exec(text)?.[0] ?? "";

function readHeaders(lines: readonly string[]): Head["headers"] {
  const headers = new Map<string, string[]>();
  // A line that starts with a blank continues the one before it.
  const unfolded = lines.join("\n").replace(/\n[ \t]+/g, " ");
  for (const line of unfolded.split("\n")) {
    const colon = line.indexOf(":");
    if (colon < 0) continue;
    const name = withoutBlanks(line.slice(0, colon)).toLowerCase();
    const values = headers.get(name) ?? [];
    values.push(withoutBlanks(line.slice(colon + 1)));
    headers.set(name, values);
  }
  return headers;
}

/** Reads past any interim responses, such as 103 Early Hints. They all count towards the one limit on size. */
export async function readHead(input: ByteReader): Promise<Head> {
  let room = MAX_HEADER_BYTES;

  async function nextLine(): Promise<string> {
    const line = await input.through(room);
    room -= line.length;
    if (line.endsWith("\n")) return line.replace(/\r{0,2}\n$/, "");
    if (room === 0) throw broken(`has headers larger than the limit of ${MAX_HEADER_BYTES / 1024} KiB`);
    throw broken(
      room === MAX_HEADER_BYTES ? "never came: the server closed the connection" : "ends within its headers",
    );
  }

  for (;;) {
    const first = await nextLine();
    if (first === "") continue;
    const status = Number(STATUS_LINE.exec(first)?.[1]);
    if (!status) throw broken("is not HTTP");
    const lines: string[] = [];
    for (let line = await nextLine(); line !== ""; line = await nextLine()) lines.push(line);
    if (status >= 200 || status === 101) return { status, headers: readHeaders(lines) };
  }
}

/** The items of a header that is a list, in lower case. */
export const listIn = ({ headers }: Head, name: string): string[] =>
  (headers.get(name) ?? []).flatMap((value) => value.toLowerCase().match(/[^\s,]+/g) ?? []);

/** The value of a header that may be repeated but must not contradict itself. */
export function agreedValue(values: readonly string[] | undefined, name: string): string | undefined {
  if (new Set(values).size > 1) throw broken(`has ${name} headers that disagree`);
  return values?.[0];
}
