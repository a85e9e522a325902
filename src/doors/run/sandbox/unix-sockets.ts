// Finds the machine's Unix sockets. They live in the file system, so a network namespace does not keep them out.
import { accessSync, constants, type Dirent, readdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { orElse, readText } from "../files.js";

const RUN_DEPTH = 4;

/** A path need not exist yet. */
export const realPathOf = (path: string): string => orElse(() => realpathSync(path), resolve(path));

/** The real paths of those that are sockets, each once. */
export function socketsAmong(paths: readonly string[]): string[] {
  const realPath = (path: string): string[] => (statSync(path).isSocket() ? [realpathSync(path)] : []);
  return [...new Set(paths.flatMap((path) => orElse(() => realPath(path), [])))];
}

/** The sockets of container engines that this user may open. Any of them will start a program outside. */
export function openEngineSockets(): string[] {
  const { DOCKER_HOST, CONTAINER_HOST, XDG_RUNTIME_DIR = `/run/user/${process.getuid?.()}` } = process.env;
  const home = orElse(homedir, "/");
  const candidates = [
    ...[DOCKER_HOST, CONTAINER_HOST].flatMap((url) => /^unix:\/\/(.+)/.exec(url ?? "")?.[1] ?? []),
    ...["/run", "/var/run", XDG_RUNTIME_DIR].flatMap((folder) =>
      ["docker.sock", "podman/podman.sock", "containerd/containerd.sock", "crio/crio.sock"].map((name) =>
        join(folder, name),
      ),
    ),
    ...[".docker/run/docker.sock", ".docker/desktop/docker.sock", ".rd/docker.sock"].map((name) => join(home, name)),
    "/var/snap/lxd/common/lxd/unix.socket",
    "/var/lib/incus/unix.socket",
  ];
  return socketsAmong(candidates).filter((path) => orElse(() => accessSync(path, constants.W_OK) === undefined, false));
}

export interface SystemResolver {
  /** The daemons that answer the C library's lookups through a socket, and so go round DNS. */
  readonly daemons: readonly { readonly name: string; readonly socket: string }[];
  /** Whether the C library turns to DNS when it cannot reach them. */
  readonly fallsBackOnDns: boolean;
}

export function systemResolver(): SystemResolver {
  const sources = /^hosts:([^#\n]*)/m.exec(readText("/etc/nsswitch.conf"))?.[1]?.split(/\s+/) ?? ["dns"];
  const at = (name: string, path: string) => socketsAmong([path]).map((socket) => ({ name, socket }));
  const resolved = sources.includes("resolve") ? at("systemd-resolved", "/run/systemd/resolve/io.systemd.Resolve") : [];
  return { daemons: [...at("nscd", "/var/run/nscd/socket"), ...resolved], fallsBackOnDns: sources.includes("dns") };
}

/**
 * The paths that have been bound in the network namespace of a process, by the socket's inode. The command's own
 * sockets are never among those of ours.
 */
export function boundSockets(pid: number): Map<string, string> {
  // Listening and datagram sockets. A stream socket in state 03 is only one connection to a listener.
  const rows = readText(`/proc/${pid}/net/unix`).matchAll(/^\S+ \S+ \S+ \S+ (?:0002 \S+|\S+ 01) +(\d+) ([^@\n].*)$/gm);
  return new Map([...rows].map(([, inode = "", path = ""]) => [inode, path]));
}

function socketsUnder(folder: string, depth: number): string[] {
  return orElse<Dirent[]>(() => readdirSync(folder, { withFileTypes: true }), []).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isSocket()) return [path];
    return entry.isDirectory() && depth > 1 && path !== "/run/media" ? socketsUnder(path, depth - 1) : [];
  });
}

/** Where sockets that were bound under these paths may lie. A relative path counts from its process's folder. */
export function placesOf(bound: readonly string[]): string[] {
  const folderOf = (pid: string): string[] => orElse(() => [realpathSync(`/proc/${pid}/cwd`)], []);
  const workingFolders = bound.every(isAbsolute) ? ["/"] : readdirSync("/proc").filter(Number).flatMap(folderOf);
  return [...new Set(workingFolders)].flatMap((folder) => bound.map((path) => resolve(folder, path)));
}

/** A program may move its socket to another name in the same folder, as ssh does with its control socket. */
export const socketsBeside = (paths: readonly string[]): string[] =>
  socketsAmong([...new Set(paths.map(dirname))].flatMap((folder) => socketsUnder(folder, 1)));

/** Where sockets lie that were bound in other namespaces, as when the host's docker.sock is mounted into a container. */
export function foreignSockets(): string[] {
  const unescaped = (path: string): string =>
    path.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
  // Only a mount of part of a file system can be a socket. Looking at the others could hang on a network drive.
  const bindMounts = [...readText("/proc/self/mountinfo").matchAll(/^\S+ \S+ \S+ \/\S+ (\S+)/gm)];
  return [
    ...bindMounts.map(([, path = ""]) => unescaped(path)),
    ...socketsUnder("/run", RUN_DEPTH),
    ...socketsUnder("/tmp", 2),
    ...openEngineSockets(),
    ...(process.env.SSH_AUTH_SOCK ? [process.env.SSH_AUTH_SOCK] : []),
  ];
}
