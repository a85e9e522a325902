// The place where the command runs: namespaces, the keeper inside them, and what is steered or hidden there.
import type { Socket } from "node:net";
import type { CommandLine } from "../programs.js";
import { hide, hideAll, isAmong, withoutMountPowers } from "./hidden-sockets.js";
import { CaptureError } from "./isolation-error.js";
import { Keeper, type Listeners } from "./keeper.js";
import { endLeftovers } from "./leftovers.js";
import { createNamespace } from "./namespace.js";
import { findCapturePrograms, Routing } from "./routing.js";
import { includedSshConfigs, showOwnCopies } from "./ssh-config.js";
import { systemResolver } from "./unix-sockets.js";

export interface SandboxOptions {
  readonly capture: boolean;
  readonly hideSockets: boolean;
  /** Real paths, of sockets or folders. */
  readonly allowedSockets: readonly string[];
  /** Told if a socket that appeared later could not be hidden. */
  readonly onFailure: (error: Error) => void;
  /** Called when all that is left is to wait for other processes. */
  readonly onWaiting?: () => void;
}

export interface Sandbox {
  readonly listeners: Listeners;
  /** Undefined without capture. */
  readonly routing: Routing | undefined;
  /** Daemons that still answer the command's lookups, which our DNS then does not see. */
  readonly otherResolvers: readonly string[];
  /** A command line that runs the given one inside, in the same process. */
  enter(command: CommandLine): CommandLine;
  /** Connects to the first of these loopback addresses at which a server inside listens on the port. */
  connect(hosts: readonly string[], port: number): Promise<Socket | undefined>;
  /** Ends every process that the command left inside. */
  empty(): Promise<void>;
  /** Does that, and takes the sandbox down. */
  close(): Promise<void>;
}

/** Rejects with an `IsolationError`, or with a `CaptureError` if a sandbox without capture might do. */
export async function openSandbox(options: SandboxOptions): Promise<Sandbox> {
  const { capture, hideSockets, allowedSockets, onFailure, onWaiting } = options;
  const programs = capture ? findCapturePrograms() : undefined;
  if (Array.isArray(programs)) throw new CaptureError(`missing ${programs.join(", ")}`);

  // With nscd or systemd-resolved hidden, the C library asks our DNS, and we learn which name an address stands for.
  const { daemons, fallsBackOnDns } = systemResolver();
  const hidesDaemons = hideSockets || (capture && fallsBackOnDns);
  const hidden = daemons.filter(({ socket }) => hidesDaemons && !isAmong(allowedSockets, socket));
  const otherResolvers = daemons.filter((daemon) => !hidden.includes(daemon)).map(({ name }) => name);
  const sshConfigs = capture ? includedSshConfigs() : [];
  const captureNeedsMounts = hidden.length + sshConfigs.length > 0;
  // Mounts that serve capture alone must not cost the user a run that works without it.
  const asCaptureError = (error: Error): never => {
    throw hideSockets || !captureNeedsMounts ? error : new CaptureError(error.message);
  };

  const namespace = await createNamespace(hideSockets || captureNeedsMounts).catch(asCaptureError);
  const enter = (command: CommandLine) => namespace.enter(hideSockets ? withoutMountPowers(command) : command);
  let keeper: Keeper | undefined;
  let stopHiding: (() => void) | undefined;
  let emptied: Promise<void> | undefined;
  const empty = () => (emptied ??= endLeftovers(namespace.network, [keeper?.pid, namespace.adminPid]));
  const close = async (): Promise<void> => {
    await empty();
    stopHiding?.();
    keeper?.stop();
    namespace.release();
  };
  try {
    const routing = programs && new Routing(namespace.admin, namespace.adminPid, programs);
    keeper = new Keeper({ ...namespace, enter }, routing?.hosts ?? []);
    onWaiting?.();
    const [listeners] = await Promise.all([
      keeper.listeners,
      routing?.install(keeper.listeners.then(({ tcp }) => tcp)),
      hide(
        namespace,
        hidden.map(({ socket }) => socket),
      ).catch(asCaptureError),
      // Without the copies only ssh fails, and it says why.
      showOwnCopies(namespace, sshConfigs).catch(() => {}),
    ]);
    if (hideSockets) stopHiding = await hideAll(namespace, allowedSockets, onFailure);
    return { listeners, routing, otherResolvers, enter, connect: keeper.connect.bind(keeper), empty, close };
  } catch (error) {
    await close();
    throw error;
  }
}
