// Undoes Content-Encoding. Like a browser it ignores what follows the compressed data, such as a cache's comment.
import type { Transform } from "node:stream";
import zlib from "node:zlib";
import { ReadError } from "../errors.js";
import { ByteReader, broken } from "./byte-reader.js";

type Engine = Transform & zlib.Zlib;
type Decoder = (input: ByteReader) => AsyncGenerator<Buffer>;

const MAX_LAYERS = 5;
/** Servers often leave out the end of the compressed stream. */
const LENIENT_ZLIB = { finishFlush: zlib.constants.Z_SYNC_FLUSH };
const LENIENT_BROTLI = { finishFlush: zlib.constants.BROTLI_OPERATION_FLUSH };
const GZIP = { magic: "1f8b", hasChecksum: 2, hasExtra: 4, hasName: 8, hasComment: 16, trailerBytes: 8 };
const ZSTD_MAGIC = "28b52ffd";

const startsWith = async (input: ByteReader, hex: string): Promise<boolean> =>
  (await input.peek(hex.length / 2)).toString("hex") === hex;

/** Writes to the engine until its compressed stream ends, and leaves the bytes after that in `input`. */
async function feed(engine: Engine, input: ByteReader): Promise<void> {
  for (let chunk = await input.read(); chunk && !engine.destroyed; chunk = await input.read()) {
    const before = engine.bytesWritten;
    await new Promise((written) => engine.write(chunk, written));
    const rest = chunk.subarray(engine.bytesWritten - before);
    input.unread(rest);
    if (rest.length > 0) break;
  }
  engine.end();
}

async function* through(engine: Engine, input: ByteReader): AsyncGenerator<Buffer> {
  const feeding = feed(engine, input).catch((error: Error) => engine.destroy(error));
  yield* engine;
  await feeding;
}

/** RFC 1952. zlib's own gunzip takes whatever follows a member for the next one, fails, and loses the text. */
async function* gunzip(input: ByteReader): AsyncGenerator<Buffer> {
  if (!(await startsWith(input, GZIP.magic))) throw new Error("not gzip");
  do {
    const flags = (await input.take(10)).readUInt8(3);
    if (flags & GZIP.hasExtra) await input.take((await input.take(2)).readUInt16LE());
    for (const flag of [GZIP.hasName, GZIP.hasComment]) if (flags & flag) await input.through(0xffff, 0);
    if (flags & GZIP.hasChecksum) await input.take(2);
    yield* through(zlib.createInflateRaw(LENIENT_ZLIB), input);
    await input.take(GZIP.trailerBytes);
  } while (await startsWith(input, GZIP.magic));
}

/** Some servers leave out the zlib header, whose low four bits are 8. */
async function* inflate(input: ByteReader): AsyncGenerator<Buffer> {
  const hasHeader = (await input.peek(1)).readUInt8() % 16 === 8;
  yield* through((hasHeader ? zlib.createInflate : zlib.createInflateRaw)(LENIENT_ZLIB), input);
}

async function* unzstd(input: ByteReader): AsyncGenerator<Buffer> {
  const { createZstdDecompress } = zlib as { createZstdDecompress?: () => Engine };
  if (!createZstdDecompress) throw undecodable("zstd, which takes Node 22.15 or later");
  do yield* through(createZstdDecompress(), input);
  while (await startsWith(input, ZSTD_MAGIC));
}

const undecodable = (coding: string): ReadError =>
  new ReadError("unsupported-type", `The response is compressed with ${coding}.`);

const DECODERS: ReadonlyMap<string, Decoder> = new Map([
  ["gzip", gunzip],
  ["x-gzip", gunzip],
  ["deflate", inflate],
  ["br", (input) => through(zlib.createBrotliDecompress(LENIENT_BROTLI), input)],
  ["zstd", unzstd],
]);

/** The other registered codings. A name such as "none" or "utf-8" is a server's mistake, and is ignored. */
const UNDECODABLE = /^(?:(?:x-)?compress|dcb|dcz|aes128gcm|exi|pack200-gzip)$/;

async function* decoded(coding: string, decoder: Decoder, input: ByteReader): AsyncGenerator<Buffer> {
  try {
    if ((await input.peek(1)).length > 0) yield* decoder(input);
  } catch (error) {
    throw error instanceof ReadError ? error : broken(`says that it is compressed with ${coding}, but is damaged`);
  }
}

/** `codings` are in the order in which the server applied them. */
export function decompressed(
  body: AsyncIterable<Buffer>,
  codings: readonly string[],
  signal: AbortSignal,
): AsyncIterable<Buffer> {
  if (codings.length > MAX_LAYERS) throw broken(`is compressed more than ${MAX_LAYERS} times over`);
  return codings.reduceRight((source, coding) => {
    if (UNDECODABLE.test(coding)) throw undecodable(`"${coding}", which cannot be read`);
    const decoder = DECODERS.get(coding);
    return decoder ? decoded(coding, decoder, new ByteReader(source, signal)) : source;
  }, body);
}
