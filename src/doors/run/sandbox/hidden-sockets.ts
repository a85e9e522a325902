// Puts Unix sockets out of the command's reach, by mounting /dev/null over each in its own mount namespace.
// Landlock could refuse them all by rule, but only on the newest kernels, and it stops bubblewrap from running inside.
import type { CommandLine } from "../programs.js";
import { IsolationError } from "./isolation-error.js";
import { mountOver, type Namespace, utilLinux } from "./namespace.js";
import { boundSockets, foreignSockets, placesOf, socketsAmong, socketsBeside } from "./unix-sockets.js";

const LOOK_EVERY_MS = 200;

/** Whether a socket is one of these paths, or lies in a folder that is. */
export const isAmong = (paths: readonly string[], socket: string): boolean =>
  paths.some((path) => socket === path || socket.startsWith(`${path}/`));

export async function hide(namespace: Namespace, sockets: readonly string[]): Promise<void> {
  const isReachable = (socket: string): boolean =>
    socketsAmong([`/proc/${namespace.adminPid}/root${socket}`]).length > 0;
  // One that cannot be hidden must not leave the rest open.
  let failure: Error | undefined;
  for (const socket of sockets.filter(isReachable)) {
    await mountOver(namespace, socket, "/dev/null").catch((error: Error) => {
      if (error instanceof IsolationError) throw error;
      // It may just have been removed.
      if (isReachable(socket)) failure ??= error;
    });
  }
  if (failure) throw new IsolationError(`A Unix socket could not be hidden (${failure.message}).`);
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
    seen = boundSockets(process.pid);
    const paths = placesOf([...seen].filter(([inode]) => !before.has(inode)).map(([, path]) => path));
    if (paths.length + others.length === 0) return;
    const commandsOwn = socketsAmong(placesOf([...boundSockets(namespace.adminPid).values()]));
    const beside = socketsBeside(paths).filter((socket) => !commandsOwn.includes(socket));
    await hide(
      namespace,
      socketsAmong([...paths, ...beside, ...others]).filter((socket) => !isAmong(allowed, socket)),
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
