import { STATUS_CODES } from "node:http";
import { findCause } from "../../core/errors.js";
import { BEFORE_HOP, type HopOptions } from "../../doors/fetch/fetch.js";
import { ConnectError } from "../../gate/dial/connect-error.js";
import type { Guard } from "../../guard.js";
import { ReadError } from "./errors.js";
import { MAX_REDIRECTS, MIB } from "./limits.js";

export interface Requester {
  readonly guard: Guard;
  readonly userAgent: string;
  readonly signal: AbortSignal;
  /** Gets the URL of each request before it is made, and may throw to stop it. */
  readonly beforeHop?: (url: string, signal: AbortSignal) => Promise<void>;
}

/** undici's errors may quote the server or the URL, so only a code or a few plain words are passed on. */
function asNetworkError(error: unknown): unknown {
  if (!(error instanceof TypeError)) return error;
  const cause = findCause(error, ConnectError);
  if (cause) return new ReadError("network", cause.message, { cause });
  const { code, message } = (error.cause ?? {}) as { code?: unknown; message?: unknown };
  const reason = [message, code].find((text) => typeof text === "string" && /^[\w -]{1,60}$/.test(text));
  return new ReadError("network", `The request failed${reason ? ` (${reason})` : ""}.`);
}

/** The successful response at the end of the redirects. */
export async function request(url: string, { guard, userAgent, signal, beforeHop }: Requester): Promise<Response> {
  const options: HopOptions = {
    signal,
    headers: { "user-agent": userAgent },
    [BEFORE_HOP](hop, redirects) {
      if (redirects <= MAX_REDIRECTS) return beforeHop?.(hop, signal);
      throw new ReadError("too-many-redirects", `The server redirected more than ${MAX_REDIRECTS} times.`);
    },
  };
  const response = await guard.fetch(url, options).catch((error: unknown) => Promise.reject(asNetworkError(error)));
  if (response.ok) return response;
  response.body?.cancel().catch(() => {});
  const { status } = response;
  const phrase = STATUS_CODES[status] ? ` (${STATUS_CODES[status]})` : "";
  throw new ReadError("http-status", `The server answered with status ${status}${phrase}.`, { status });
}

/** The decompressed body, which fails once it has grown past `maxBytes`. */
export async function* chunksOf(response: Response, maxBytes: number): AsyncGenerator<Uint8Array> {
  let size = 0;
  try {
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      size += chunk.length;
      if (size > maxBytes) {
        const limit = maxBytes % MIB === 0 ? `${maxBytes / MIB} MiB` : `${maxBytes} bytes`;
        throw new ReadError("too-large", `The body is larger than the limit of ${limit}.`);
      }
      yield chunk;
    }
  } catch (error) {
    throw asNetworkError(error);
  }
}

/** Copies into one growing buffer, since a list of one-byte chunks would take a hundred times their size. */
export async function collect(chunks: AsyncIterable<Uint8Array>, enough = Number.POSITIVE_INFINITY): Promise<Buffer> {
  let buffer = Buffer.alloc(0);
  let size = 0;
  for await (const chunk of chunks) {
    if (size + chunk.length > buffer.length) buffer = Buffer.concat([buffer], 2 * (size + chunk.length));
    buffer.set(chunk, size);
    size += chunk.length;
    if (size >= enough) break;
  }
  return buffer.subarray(0, size);
}
