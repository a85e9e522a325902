// Each load runs against a proxy for some seconds, and gives the number of operations that succeeded.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { ORIGIN } from "./rig.js";

const at = (host) => `${host}:${ORIGIN.port}`;
const tunnelTo = (host) => `CONNECT ${at(host)} HTTP/1.1\r\nHost: ${at(host)}\r\n\r\n`;
const get = (host, target) => `GET ${target} HTTP/1.1\r\nHost: ${at(host)}\r\nConnection: close\r\n\r\n`;
const buffer = Buffer.alloc(1024 * 1024);
const isOk = () => buffer.toString("latin1", 8, 13) === " 200 ";

/** Sends each message once the one before has its 200, then reads until the end. */
function converse({ host, port }, messages, onBytes = () => {}) {
  let sent = 0;
  let answered = 0;
  const callback = (length) => {
    if (answered < sent) {
      if (!isOk()) throw new Error(`The proxy said: ${buffer.toString("latin1", 0, Math.min(length, 300))}`);
      answered++;
      if (sent < messages.length) socket.write(messages[sent++]);
    }
    onBytes(length);
  };
  const socket = connect({ host, port, noDelay: true, onread: { buffer, callback } });
  socket.write(messages[sent++]);
  const done = new Promise((resolve, reject) => {
    socket.on("error", reject).on("close", () => resolve(answered === messages.length));
  });
  return { socket, done };
}

/** 1 KB responses over 50 kept connections. */
export async function requests(proxy, host, seconds, folder) {
  const script = join(folder, "absolute.lua");
  writeFileSync(script, `wrk.path = "http://${at(host)}/small"\nwrk.headers["Host"] = "${at(host)}"\n`);
  const args = ["-t1", "-c50", `-d${seconds}s`, "-s", script, `http://${proxy.host}:${proxy.port}`];
  const { stdout } = await promisify(execFile)("wrk", args);
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(stdout);
  return Number(/(\d+) requests in/.exec(stdout)[1]);
}

/** A new connection, a CONNECT, one 1 KB response and a close, 50 at a time. */
export async function tunnels(proxy, host, seconds) {
  const end = performance.now() + seconds * 1000;
  const messages = [tunnelTo(host), get(host, "/small")];
  let count = 0;
  async function repeat() {
    for (; performance.now() < end; count++) {
      if (!(await converse(proxy, messages).done)) throw new Error("A tunnel closed early.");
    }
  }
  await Promise.all(Array.from({ length: 50 }, repeat));
  return count;
}

/** Megabytes over four downloads at once. */
const download = (messagesFor) => async (proxy, host, seconds) => {
  let bytes = 0;
  const count = (length) => {
    bytes += length;
  };
  const streams = Array.from({ length: 4 }, () => converse(proxy, messagesFor(host), count));
  await sleep(seconds * 1000);
  for (const { socket } of streams) socket.destroy();
  return bytes / 1e6;
};

export const tunnelBulk = download((host) => [tunnelTo(host), get(host, "/endless")]);
export const httpBulk = download((host) => [get(host, `http://${at(host)}/endless`)]);

/** Opens tunnels that each carry one request and then stay idle. */
export async function idleTunnels(proxy, host, count) {
  const messages = [tunnelTo(host), `GET /small HTTP/1.1\r\nHost: ${at(host)}\r\n\r\n`];
  const sockets = [];
  const open = () =>
    new Promise((resolve, reject) => {
      let reads = 0;
      const { socket, done } = converse(proxy, messages, () => ++reads === messages.length && resolve());
      done.then(() => reject(new Error("A tunnel closed early.")), reject);
      sockets.push(socket);
    });
  while (sockets.length < count) await Promise.all(Array.from({ length: 50 }, open));
  return sockets;
}
