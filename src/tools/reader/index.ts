export { ReadError, type ReadErrorCode } from "./errors.js";
export { type Page, type ReadOptions, readPage } from "./page.js";
