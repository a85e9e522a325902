// The worker process's main thread. It stays idle, so that it can watch the memory and notice that its parent has gone.
import { Worker } from "node:worker_threads";
import { type Job, OUT_OF_MEMORY, type Reply, UNREADABLE } from "./job.js";
import { MIB, WORKER_MEMORY_MIB } from "./limits.js";

const WATCH_EVERY_MS = 10;

const thread = new Worker(new URL("./worker.js", import.meta.url), {
  // A heap limit below the process's makes V8 collect its garbage before that is reached.
  resourceLimits: { maxOldGenerationSizeMb: WORKER_MEMORY_MIB * 0.75 },
});

const watch = setInterval(() => {
  if (process.memoryUsage.rss() > WORKER_MEMORY_MIB * MIB) finish(OUT_OF_MEMORY);
}, WATCH_EVERY_MS);

function finish(reply: Reply): void {
  clearInterval(watch);
  void thread.terminate();
  process.send?.(reply);
}

thread.once("message", finish);
thread.once("error", ({ code }: NodeJS.ErrnoException) =>
  finish(code === "ERR_WORKER_OUT_OF_MEMORY" ? OUT_OF_MEMORY : UNREADABLE),
);
process.on("message", (job: Job) => thread.postMessage(job));
process.once("disconnect", () => process.exit());
// The parent may have gone while this module was loading.
if (!process.connected) process.exit();
