import { type ChildProcess, spawn } from "node:child_process";

/** libuv gives lookups half of its threads. */
const LOOKUPS_PER_HELPER = 128;
const MAX_HELPERS = 4;
const IDLE_MS = 30_000;

// Inline, so that it survives bundling. It kills itself because a normal exit would wait for hung lookups.
const PROGRAM = `
const { lookup } = require("node:dns");
process.on("SIGUSR1", () => {});
process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
process.on("message", ({ id, name }) =>
  lookup(name, { all: true, verbatim: true }, (error, found) =>
    process.send({ id, addresses: error ? [] : found.map(({ address }) => address) })));`;

// SIGUSR1 opens Node's debugger, and a command under `run` can send it. One that comes before the listener above is
// set opens a debugger whose secret address is told only to the closed standard error.
const FLAGS = ["--title=samehost-lookup", "--inspect-publish-uid=stderr"];

interface Waiter {
  readonly resolve: (addresses: string[]) => void;
  readonly reject: (error: Error) => void;
}

const helpers = new Set<Helper>();
const freeHelper = (): Helper | undefined => [...helpers].find(({ waiting }) => waiting.size < LOOKUPS_PER_HELPER);

/** A child process that runs getaddrinfo. It never keeps this process alive. */
class Helper {
  readonly waiting = new Map<number, Waiter>();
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
    this.#idle = setTimeout(() => this.waiting.size === 0 && this.#stop(), IDLE_MS).unref();
    this.#child.on("error", () => this.#stop()).on("disconnect", () => this.#stop());
    this.#child.on("message", ({ id, addresses }: { id: number; addresses: string[] }) => {
      this.waiting.get(id)?.resolve(addresses);
      this.waiting.delete(id);
      this.#idle.refresh();
    });
    this.#child.unref();
    this.#child.channel?.unref();
    helpers.add(this);
  }

  lookup(name: string): Promise<string[]> {
    return new Promise((resolve, reject) => {
      const id = this.#nextId++;
      this.waiting.set(id, { resolve, reject });
      this.#child.send({ id, name });
    });
  }

  #stop(): void {
    helpers.delete(this);
    clearTimeout(this.#idle);
    // A child that failed to start has no pid, and a signal must not go to whatever stands in for one.
    if (this.#child.pid !== undefined) this.#child.kill("SIGKILL");
    for (const { reject } of this.waiting.values()) reject(new Error("The lookup helper ended."));
    this.waiting.clear();
  }
}

/** Lookups that found every helper full, oldest first. */
const queue = new Set<() => void>();

function startQueued(): void {
  for (const start of queue) {
    if (helpers.size >= MAX_HELPERS && !freeHelper()) return;
    queue.delete(start);
    start();
  }
}

/** Gives no addresses if the name has none, or if its turn comes too late. Rejects only if no helper can be run. */
export function lookupInHelper(name: string, timeoutMs: number): Promise<string[]> {
  const deadline = performance.now() + timeoutMs;
  async function start(): Promise<string[]> {
    // In a single executable application, execPath would start the application again.
    if (process.getBuiltinModule("node:sea")?.isSea()) throw new Error("There is no Node to run a helper with.");
    return performance.now() > deadline ? [] : (freeHelper() ?? new Helper()).lookup(name);
  }
  return new Promise((resolve) => {
    queue.add(() => resolve(start().finally(startQueued)));
    startQueued();
  });
}
