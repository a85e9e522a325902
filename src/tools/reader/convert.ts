// Each page gets a worker process. A thread would not do: Node's limits on one leave out buffers, which a PDF inflates
// into, and a thread that fails a large allocation takes its whole process down.
import { fork } from "node:child_process";
import { ReadError } from "./errors.js";
import { type Converted, type Job, type Reply, UNREADABLE } from "./job.js";
import { MAX_WORKERS } from "./limits.js";
import { Slots } from "./slots.js";

const slots = new Slots(MAX_WORKERS);

/** Settles only once the process has gone, so that its slot is really free. */
function runWorker(job: Job, signal: AbortSignal): Promise<Reply> {
  return new Promise((resolve, reject) => {
    // It reads hostile input, so it gets none of the caller's flags or streams, and only what Node may need to start.
    const worker = fork(new URL("./supervisor.js", import.meta.url), {
      env: { ELECTRON_RUN_AS_NODE: "1", LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
      execArgv: [],
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      serialization: "advanced",
      killSignal: "SIGKILL",
      signal,
    });
    let reply: Reply = UNREADABLE;
    worker.once("spawn", () => worker.send(job, () => {}));
    worker.once("message", (message: Reply) => {
      reply = message;
      worker.kill("SIGKILL");
    });
    worker.once("exit", () => resolve(reply));
    worker.on("error", (cause) => {
      if (worker.pid === undefined) reject(new ReadError("unreadable", "The converter could not start.", { cause }));
    });
  });
}

export async function convertInWorker(job: Job, signal: AbortSignal): Promise<Converted> {
  const reply = await slots.run(() => runWorker(job, signal), signal);
  if ("code" in reply) throw new ReadError(reply.code, reply.message);
  return reply;
}
