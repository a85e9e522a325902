// What samehost and the keeper agree on. The keeper starts for every run, so this imports nothing.

/** Where captured TCP and DNS arrive. Linux picks no port from here up by itself. */
export const CAPTURE_PORT = 61_000;

/** The keeper connects from this port and those above it, which tells its connections from the command's. */
export const FIRST_KEEPER_PORT = CAPTURE_PORT + 1;

/** Asks for a connection to a server inside. The answer has the same `id`, and a socket if a server accepted. */
export interface ConnectRequest {
  readonly id: number;
  readonly hosts: readonly string[];
  readonly port: number;
}

/** `proxy`, `tcp` and `dns` each come with a listening socket. `ready` says that the keeper has closed its copies. */
export type KeeperMessage = "proxy" | "tcp" | "dns" | "ready" | Pick<ConnectRequest, "id">;
