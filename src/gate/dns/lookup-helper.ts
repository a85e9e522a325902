import { type ChildProcess, spawn } from "node:child_process";

/** libuv gives lookups half of its threads. */
const LOOKUPS_PER_HELPER = 128;
const MAX_HELPERS = 5;
const IDLE_MS = 30_000;

/** One helper's worth fewer than there are threads, so when all are busy, many are held by abandoned lookups. */
export const MAX_WANTED_LOOKUPS = (MAX_HELPERS - 1) * LOOKUPS_PER_HELPER;

// Inline, so that it survives bundling. It kills itself because a normal exit would wait for hung lookups.
const PROGRAM = `
const { lookup } = require("node:dns");
process.on("SIGUSR1", () => {});
process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
process.on("message", ({ id, name }) =>
  lookup(name, { all: true, verbatim: true }, (error, found) =>
    process.send({ id, found: error ? { code: error.code } : found.map(({ address }) => address) })));`;

// SIGUSR1 opens Node's debugger, and a command under `run` can send it. One that comes before the listener above is
// set opens a debugger whose secret address is told only to the closed standard error.
const FLAGS = ["--title=samehost-lookup", "--inspect-publish-uid=stderr"];

/** A name's addresses, or the error that says why it has none. */
export type Found = readonly string[] | { readonly code?: unknown };

export interface Question {
  readonly name: string;
  /** False while nobody waits for the answer. */
  readonly isWanted: boolean;
}

interface Job {
  readonly question: Question;
  readonly resolve: (found: Found) => void;
  readonly reject: (error: unknown) => void;
}

const helpers = new Set<Helper>();

/** A child process that runs getaddrinfo. It never keeps this process alive. */
class Helper {
  readonly #jobs = new Map<number, Job>();
  readonly #child: ChildProcess;
  readonly #idle: NodeJS.Timeout;
  #nextId = 0;

  constructor() {
    const threads = String(LOOKUPS_PER_HELPER * 2);
    this.#child = spawn(process.execPath, [...FLAGS, "-e", PROGRAM], {
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      env: { ...process.env, NODE_OPTIONS: "", UV_THREADPOOL_SIZE: threads, ELECTRON_RUN_AS_NODE: "1" },
      windowsHide: true,
    });
    this.#idle = setTimeout(() => (this.wanted === 0 ? this.retire() : this.#idle.refresh()), IDLE_MS).unref();
    this.#child.on("error", () => this.#fail()).on("disconnect", () => this.#fail());
    this.#child.on("message", ({ id, found }: { id: number; found: Found }) => {
      this.#jobs.get(id)?.resolve(found);
      this.#jobs.delete(id);
      this.#idle.refresh();
    });
    this.#child.unref();
    this.#child.channel?.unref();
    helpers.add(this);
  }

  get hasFreeThread(): boolean {
    return this.#jobs.size < LOOKUPS_PER_HELPER;
  }

  get wanted(): number {
    return [...this.#jobs.values()].filter(({ question }) => question.isWanted).length;
  }

  start(job: Job): void {
    const id = this.#nextId++;
    this.#child.send({ id, name: job.question.name });
    this.#jobs.set(id, job);
  }

  /** Ending the process is the only way to cancel a lookup. Those that are still wanted start again in another. */
  retire(): void {
    for (const job of this.#stop()) {
      if (job.question.isWanted) assign(job);
      else job.resolve([]);
    }
  }

  #fail(): void {
    for (const { reject } of this.#stop()) reject(new Error("The lookup helper ended."));
  }

  #stop(): Job[] {
    helpers.delete(this);
    clearTimeout(this.#idle);
    // A child that failed to start has no pid, and a signal must not go to whatever stands in for one.
    if (this.#child.pid !== undefined) this.#child.kill("SIGKILL");
    const jobs = [...this.#jobs.values()];
    this.#jobs.clear();
    return jobs;
  }
}

function helperWithFreeThread(): Helper {
  const all = [...helpers];
  const free = all.find((helper) => helper.hasFreeThread);
  if (free || all.length < MAX_HELPERS) return free ?? new Helper();
  all.reduce((least, helper) => (helper.wanted < least.wanted ? helper : least)).retire();
  return helperWithFreeThread();
}

function assign(job: Job): void {
  try {
    // In a single executable application, execPath would start the application again.
    if (process.getBuiltinModule("node:sea")?.isSea()) throw new Error("There is no Node to run a helper with.");
    helperWithFreeThread().start(job);
  } catch (error) {
    job.reject(error);
  }
}

/**
 * Rejects only if no helper can be run. The caller keeps the number of wanted questions
 * within `MAX_WANTED_LOOKUPS`.
 */
export function lookupInHelper(question: Question): Promise<Found> {
  return new Promise((resolve, reject) => assign({ question, resolve, reject }));
}
