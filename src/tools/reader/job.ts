// What passes between the reader and its worker.
import type { ReadErrorCode } from "./errors.js";
import { WORKER_MEMORY_MIB } from "./limits.js";

export interface HtmlInput {
  readonly html: string;
  readonly url: string;
  /** The response's `Refresh` header, or empty. */
  readonly refreshHeader: string;
}

export interface Job {
  readonly input: HtmlInput | { readonly pdf: Uint8Array };
  readonly maxLength: number;
}

export interface Converted {
  readonly title: string;
  readonly content: string;
  /** Where the page leads, as it is written there, if the page is nothing but a refresh. */
  readonly refresh?: string;
}

export interface Failure {
  readonly code: ReadErrorCode;
  readonly message: string;
}

export type Reply = Converted | Failure;

export interface Report {
  readonly reply: Reply;
  /** Whether the worker is fit for another job. */
  readonly isReusable: boolean;
}

export const UNREADABLE: Failure = { code: "unreadable", message: "The page could not be converted to text." };

export const OUT_OF_MEMORY: Failure = {
  code: "out-of-memory",
  message: `Converting the page takes more than ${WORKER_MEMORY_MIB} MiB of memory.`,
};
