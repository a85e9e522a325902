// What passes between the reader and its worker.
import type { ReadErrorCode } from "./errors.js";
import { WORKER_MEMORY_MIB } from "./limits.js";

export interface Job {
  readonly input: { readonly html: string; readonly url: string } | { readonly pdf: Uint8Array };
  readonly maxLength: number;
}

export interface Converted {
  readonly title: string;
  readonly content: string;
}

export interface Failure {
  readonly code: ReadErrorCode;
  readonly message: string;
}

export type Reply = Converted | Failure;

export const UNREADABLE: Failure = { code: "unreadable", message: "The page could not be converted to text." };

export const OUT_OF_MEMORY: Failure = {
  code: "out-of-memory",
  message: `Converting the page takes more than ${WORKER_MEMORY_MIB} MiB of memory.`,
};
