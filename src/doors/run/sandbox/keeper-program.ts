// A program that runs inside the new namespace. A socket stays in the namespace where it was made, so the sockets that
// it hands out let samehost accept and connect in here from out there. It also cleans up if samehost is killed.
// biome-ignore lint/style/noRestrictedImports: This socket only listens, inside the namespace.
import { createSocket, type Socket as UdpSocket } from "node:dgram";
import { once } from "node:events";
// biome-ignore lint/style/noRestrictedImports: A connection made here cannot leave the namespace.
import { connect, createServer, type Server, type Socket } from "node:net";
import { networkOf } from "../processes.js";
import { CAPTURE_PORT, type ConnectRequest, FIRST_KEEPER_PORT, type KeeperMessage } from "./keeper-protocol.js";
import { endLeftovers } from "./leftovers.js";

const MAX_PORT_TRIES = 64;

const [network, ...captureHosts] = process.argv.slice(2);
if (network === undefined || networkOf(process.pid) !== network) throw new Error("This is not the new namespace.");

const send = (message: KeeperMessage, socket?: Server | Socket | UdpSocket): Promise<unknown> =>
  new Promise((sent) => process.send?.(message, socket, {}, sent));

/** Our copy is closed, since it would take some of the connections. */
async function handOut(name: KeeperMessage, listener: Server | UdpSocket): Promise<void> {
  await once(listener, "listening");
  await send(name, listener);
  await once(listener.close(), "close");
}

let localPort = FIRST_KEEPER_PORT;

async function connectTo(host: string, port: number): Promise<Socket | undefined> {
  for (let tries = 0; tries < MAX_PORT_TRIES; tries++) {
    localPort = localPort === 65_535 ? FIRST_KEEPER_PORT : localPort + 1;
    // A socket that connects from the port that it connects to would reach itself.
    if (localPort === port) continue;
    // It is paused, or a server's greeting would be read here and lost.
    const socket = connect({ host, port, localPort }).pause();
    try {
      await once(socket, "connect");
      return socket.on("error", () => {});
    } catch (error) {
      if (!/^EADDR(INUSE|NOTAVAIL)$/.test((error as NodeJS.ErrnoException).code ?? "")) break;
    }
  }
  return undefined;
}

// Scripts and agents end their dev servers with `pkill node`.
process.title = "samehost keeper";
// Without a listener, this signal from the command would open Node's debugger.
process.on("SIGUSR1", () => {});
process.once("disconnect", () => endLeftovers(network, [process.pid]));
process.on("message", async ({ id, hosts, port }: ConnectRequest) => {
  let socket: Socket | undefined;
  for (const host of hosts) socket ??= await connectTo(host, port);
  await send({ id }, socket);
});

void Promise.all([
  handOut("proxy", createServer().listen(0, "127.0.0.1")),
  ...captureHosts.flatMap((host) => [
    handOut("tcp", createServer().listen(CAPTURE_PORT, host)),
    handOut("dns", createSocket(host.includes(":") ? "udp6" : "udp4").bind(CAPTURE_PORT, host)),
  ]),
]).then(() => send("ready"));
