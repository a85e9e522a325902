// Starts the command and learns how it ended. Node reports death by a real-time signal as status 0, and on Linux the
// truth is in /proc only until Node collects the process. So there the command is started by a thread that waits for our
// word before it lets Node do that.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { stateOf } from "../processes.js";
import type { CommandLine } from "../programs.js";

/** An exit status, or the signal that killed the command. */
export type Ending = number | NodeJS.Signals;

export interface Launched {
  readonly pid: number;
  readonly ended: Promise<Ending>;
  /** Does nothing once the command has ended, when its pid may be another's. */
  kill(signal: NodeJS.Signals): void;
}

/** Rejects with the system's error if the command cannot be started. It can be used once. */
export type Launch = (command: CommandLine, env: NodeJS.ProcessEnv) => Promise<Launched>;

const FIRST_REAL_TIME_SIGNAL = 32;

const THREAD = `
const { parentPort, workerData: mayCollect } = require("node:worker_threads");
parentPort.once("message", ({ command: [program, ...args], env }) => {
  const child = require("node:child_process").spawn(program, args, { stdio: "inherit", env });
  if (child.pid === undefined) return;
  child.on("exit", (status, signal) => parentPort.postMessage(signal ?? status));
  parentPort.postMessage(child.pid);
  Atomics.wait(mayCollect, 0, 0);
});`;

const launchHere: Launch = async ([program, ...args], env) => {
  const child = spawn(program, args, { stdio: "inherit", env });
  await once(child, "spawn");
  const ended = once(child, "exit").then(([status, signal]): Ending => signal ?? status);
  return { pid: child.pid as number, ended, kill: (signal) => void child.kill(signal) };
};

function untilEnded(pid: number): Promise<number> {
  return new Promise((resolve) => {
    function look(): void {
      const state = stateOf(pid);
      if (state && state.killedBy === undefined) return;
      process.off("SIGCHLD", look);
      resolve(state?.killedBy ?? 0);
    }
    process.on("SIGCHLD", look);
    look();
  });
}

/** Call it early: the thread starts now, while the rest is set up. */
export function prepareLaunch(): Launch {
  if (!stateOf(process.pid)) return launchHere;
  const mayCollect = new Int32Array(new SharedArrayBuffer(4));
  const thread = new Worker(THREAD, {
    eval: true,
    workerData: mayCollect,
    execArgv: [],
    env: {},
    stdout: true,
    stderr: true,
  });
  thread.unref();
  return async (command, env) => {
    thread.ref();
    thread.postMessage({ command, env });
    const [pid] = await once(thread, "message");
    let isRunning = true;
    const ended = untilEnded(pid).then(async (killedBy): Promise<Ending> => {
      isRunning = false;
      Atomics.store(mayCollect, 0, 1);
      Atomics.notify(mayCollect, 0);
      const [ending] = await once(thread, "message");
      return killedBy >= FIRST_REAL_TIME_SIGNAL ? 128 + killedBy : ending;
    });
    function kill(signal: NodeJS.Signals): void {
      try {
        if (isRunning) process.kill(pid, signal);
      } catch {
        // It has become another user, as sudo does.
      }
    }
    return { pid, ended, kill };
  };
}
