// Puts Unix sockets out of the command's reach, by mounting /dev/null over each in its own mount namespace.
// Landlock could refuse them all by rule, but only on the newest kernels, and it stops bubblewrap from running inside.
import { realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { CommandLine } from "../programs.js";
import { IsolationError } from "./isolation-error.js";
import { type Namespace, utilLinux } from "./namespace.js";
import { boundSockets, foreignSockets, socketsAmong } from "./unix-sockets.js";

const LOOK_EVERY_MS = 200;

/** Whether a path is one of these, or lies in a folder that is. They are looked up each time, as they may come later. */
export function isAmong(allowed: readonly string[], socket: string): boolean {
  return allowed.some((path) => {
    const real = statSync(path, { throwIfNoEntry: false }) ? realpathSync(path) : resolve(path);
    return socket === real || socket.startsWith(`${real}/`);
  });
}

export async function hide({ admin, adminPid }: Namespace, sockets: readonly string[]): Promise<void> {
  const isReachable = (socket: string): boolean => socketsAmong([`/proc/${adminPid}/root${socket}`]).length > 0;
  for (const socket of sockets.filter(isReachable)) {
    await admin.run([utilLinux("mount"), "--no-mtab", "--bind", "/dev/null", socket]).catch((error: Error) => {
      // It may just have been removed.
      if (isReachable(socket)) throw new IsolationError(`A Unix socket could not be hidden (${error.message}).`);
    });
  }
}

/**
 * Hides every socket of the machine but the allowed ones, then goes on hiding those that appear. Gives the function that
 * stops that.
 */
export async function hideAll(
  namespace: Namespace,
  allowed: readonly string[],
  onFailure: (error: Error) => void,
): Promise<() => void> {
  let seen = new Map<string, string>();
  async function hideNew(others: readonly string[] = []): Promise<void> {
    const before = seen;
    seen = boundSockets();
    const paths = [...seen].filter(([inode]) => !before.has(inode)).map(([, path]) => path);
    await hide(
      namespace,
      socketsAmong([...paths, ...others]).filter((socket) => !isAmong(allowed, socket)),
    );
  }
  await hideNew(foreignSockets());
  const timer = setInterval(() => hideNew().catch(onFailure), LOOK_EVERY_MS).unref();
  return () => clearInterval(timer);
}

/** Root could otherwise unmount what hides a socket, or make the shell that mounted it do so. */
export function withoutMountPowers(command: CommandLine): CommandLine {
  if (process.geteuid?.() !== 0) return command;
  return [utilLinux("setpriv"), "--bounding-set=-sys_admin,-sys_ptrace", "--", ...command];
}
