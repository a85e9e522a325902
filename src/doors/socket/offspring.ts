// Hands the guard on to worker threads and forked children, even those that get their own `execArgv` or `env`.
import { ChildProcess } from "node:child_process";
import { syncBuiltinESMExports } from "node:module";
import workerThreads, { type WorkerOptions } from "node:worker_threads";
import { unguardable } from "../probe.js";

export type Variables = Readonly<Record<string, string | undefined>>;

function withPreload(execArgv: readonly string[], entry: string): string[] {
  return execArgv[0] === "--require" && execArgv[1] === entry ? [...execArgv] : ["--require", entry, ...execArgv];
}

export function preloadInWorkers(entry: string): void {
  workerThreads.Worker = new Proxy(workerThreads.Worker, {
    construct(Worker, [file, options]: [string, WorkerOptions?], newTarget) {
      const start = (execArgv: readonly string[]) =>
        Reflect.construct(Worker, [file, { ...options, execArgv: withPreload(execArgv, entry) }], newTarget);
      if (options?.execArgv) return start(options.execArgv);
      try {
        return start(process.execArgv);
      } catch (error) {
        // Flags for the whole process may be inherited but not given. They apply to the worker anyway.
        const { code, message } = error as NodeJS.ErrnoException;
        if (code !== "ERR_WORKER_INVALID_EXEC_ARGV") throw error;
        const invalid = message.slice(message.indexOf(": ") + 2).split(", ");
        return start(process.execArgv.filter((flag) => !invalid.includes(flag)));
      }
    },
  });
  syncBuiltinESMExports();
}

/** What `ChildProcess.prototype.spawn` is given. Only `fork` sets `execPath`, to the file that it starts. */
interface Launch {
  readonly file: string;
  readonly execPath?: string;
  readonly args: readonly string[];
  readonly envPairs: readonly string[];
}

/**
 * `variablesFor` gives the variables to set, from the environment that the child would have had. This wraps an
 * undocumented method, because code that was loaded earlier, node:cluster for one, keeps its own reference to `fork`.
 */
export function preloadInForks(entry: string, variablesFor: (given: Variables) => Variables): void {
  const prototype = ChildProcess.prototype as { spawn?: (launch: Launch) => unknown };
  const { spawn } = prototype;
  if (!spawn) throw unguardable("this version of Node does not show us the children that it forks");
  prototype.spawn = function (launch) {
    if (!launch?.file || launch.file !== launch.execPath) return spawn.call(this, launch);
    const [program = "", ...flags] = launch.args;
    const given = Object.fromEntries(launch.envPairs.map((pair) => pair.split(/=(.*)/s)));
    const envPairs = Object.entries({ ...given, ...variablesFor(given) }).map((pair) => pair.join("="));
    return spawn.call(this, { ...launch, args: [program, ...withPreload(flags, entry)], envPairs });
  };
}
