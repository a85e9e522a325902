// Holds the namespaces of a world (world.js), and hands out sockets that listen in there.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

process.on("message", async ({ host, port, isUdp }) => {
  const socket = isUdp ? createSocket("udp4").bind(port, host) : createServer().listen(port, host);
  await once(socket, "listening");
  process.send("listening", socket, {}, () => socket.close(() => process.send("released")));
});
process.send("ready");
