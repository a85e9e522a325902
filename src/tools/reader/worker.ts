// The thread that converts pages, one at a time.
import { parentPort } from "node:worker_threads";
import { ReadError } from "./errors.js";
import { type Job, type Reply, UNREADABLE } from "./job.js";
import { MAX_TITLE_LENGTH } from "./limits.js";

// No converter should want these, and a later version of one must not find them.
for (const name of ["fetch", "WebSocket", "EventSource"]) Reflect.deleteProperty(globalThis, name);

async function convert({ input, maxLength }: Job): Promise<Reply> {
  try {
    const { title, content, refresh } =
      "pdf" in input
        ? await (await import("./pdf.js")).pdfToText(input.pdf)
        : (await import("./html/index.js")).htmlToMarkdown(input.html, input.url, input.refreshHeader);
    if (content.length > maxLength) {
      return { code: "too-large", message: `The page's text is longer than the limit of ${maxLength} characters.` };
    }
    return { title: title.slice(0, MAX_TITLE_LENGTH).toWellFormed(), content, refresh };
  } catch (error) {
    // A library's message may quote the page or its URL.
    return error instanceof ReadError ? { code: error.code, message: error.message } : UNREADABLE;
  }
}

parentPort?.on("message", async (job: Job) => parentPort?.postMessage(await convert(job)));
