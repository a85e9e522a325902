/** Why a page could not be read. */
export type ReadErrorCode =
  | "http-status"
  | "network"
  | "timeout"
  | "too-many-redirects"
  | "too-large"
  | "too-deep"
  | "out-of-memory"
  | "unsupported-type"
  | "unreadable";

/** The guard allowed the request, but the page could not be read. It never holds the URL. */
export class ReadError extends Error {
  override readonly name = "ReadError";
  readonly code: ReadErrorCode;
  /** The status, if the code is `http-status`. */
  readonly status: number | undefined;

  constructor(code: ReadErrorCode, message: string, { status, ...options }: ErrorOptions & { status?: number } = {}) {
    super(message, options);
    this.code = code;
    this.status = status;
  }
}
