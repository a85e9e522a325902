// What one client, or one reload, costs the others. Needs Linux and two cores.   node bench/proxy-sharing.js [--only Reload]
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { Agent, createServer as createHttpServer, request } from "node:http";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { respondInBulk, respondInTinyChunks, uploadInTinyChunks } from "./proxy/floods.js";
import { QUICK_NAME, startResolver } from "./proxy/names.js";
import { heading, isolate, median, ORIGIN, residentMb, row, scratchFolder, startSamehost } from "./proxy/rig.js";

const FLOOD_SECONDS = 3;
const FLOODER = { host: ORIGIN.host, port: ORIGIN.port + 1 };
const FLOOD_URL = `http://${FLOODER.host}:${FLOODER.port}`;

isolate();
const { only = "" } = parseArgs({ options: { only: { type: "string" } } }).values;
const folder = scratchFolder();
let nextPort = 3001;

await startResolver();
await once(createHttpServer((_, response) => response.end("ok")).listen(ORIGIN), "listening");
const flooder = createServer((socket) => {
  socket
    .on("error", () => {})
    .once("data", (head) => {
      if (head.includes("GET /tiny")) respondInTinyChunks(socket);
      if (head.includes("GET /bulk")) respondInBulk(socket);
    });
});
await once(flooder.listen(FLOODER), "listening");

/** A config with that many deny rules, in a list file or inline, and that many clients. */
function configFile(rules, form, clientCount) {
  const deny = Array.from({ length: rules }, (_, index) => `host-${index}.list-${index % 997}.example`);
  const client = { password: "p", allowPrivate: [ORIGIN.host] };
  const clients = Object.fromEntries(Array.from({ length: clientCount }, (_, index) => [`team${index}`, client]));
  const path = join(folder, form === "JSON" ? "proxy.json" : "proxy.yaml");
  writeFileSync(join(folder, "deny.txt"), deny.join("\n"));
  const list = form === "YAML" ? `deny:\n  - ${deny.join("\n  - ")}` : "denyFiles: [deny.txt]";
  writeFileSync(
    path,
    form === "JSON" ? JSON.stringify({ deny, clients }) : `${list}\nclients: ${JSON.stringify(clients)}\n`,
  );
  return path;
}

const credentials = (name) => `Basic ${btoa(`${name}:p`)}`;

/** Sends small requests one after another until `isDone`, and gives how long each took. */
async function timeRequests({ host, port }, isDone, agent = false) {
  const options = { host, port, agent, headers: { "Proxy-Authorization": credentials("team0") } };
  const waits = [];
  do {
    const start = performance.now();
    const [response] = await once(
      request({ ...options, path: `http://${QUICK_NAME}:${ORIGIN.port}/` }).end(),
      "response",
    );
    if (response.statusCode !== 200) throw new Error(`An ordinary request got ${response.statusCode}.`);
    await once(response.resume(), "end");
    waits.push(performance.now() - start);
    await sleep(2);
  } while (!isDone());
  return waits;
}

function after(seconds) {
  const end = performance.now() + seconds * 1000;
  return () => performance.now() > end;
}

const summary = (waits) => [median(waits), Math.max(...waits)].map((ms) => ms.toFixed(0));

async function startUp() {
  heading("50,000 deny rules", "1 client, ms", "20 clients, ms", "Ratio", "1 client, MB", "20 clients, MB", "Ratio");
  for (const form of ["list file", "YAML"]) {
    const results = { 1: [], 20: [] };
    for (const clients of [1, 20, 1, 20, 1, 20]) {
      const [path, start] = [configFile(50_000, form, clients), performance.now()];
      const proxy = await startSamehost(folder, nextPort++, "--config", path);
      results[clients].push([performance.now() - start, residentMb(proxy.pid)]);
      await proxy.stop();
    }
    const columns = [0, 1].map((column) =>
      [1, 20].map((clients) => median(results[clients].map((each) => each[column]))),
    );
    row(form, ...columns.flatMap(([one, twenty]) => [one.toFixed(0), twenty.toFixed(0), (twenty / one).toFixed(2)]));
  }
}

async function reloads() {
  heading("Reload, 20 clients", "Takes, ms", "Median request, ms", "Longest request, ms");
  for (const [rules, form] of [
    [1e5, "list file"],
    [1e5, "YAML"],
    [1e5, "JSON"],
    [1e6, "list file"],
  ]) {
    const proxy = await startSamehost(folder, nextPort++, "--config", configFile(rules, form, 20));
    const [log, agent] = [join(folder, "samehost.log"), new Agent({ keepAlive: true })];
    await timeRequests(proxy, after(1), agent);
    writeFileSync(log, "");
    const start = performance.now();
    process.kill(proxy.pid, "SIGHUP");
    const waits = await timeRequests(proxy, () => readFileSync(log).includes('"reload","outcome":"ok"'), agent);
    row(`${rules.toLocaleString("en")} rules, ${form}`, (performance.now() - start).toFixed(0), ...summary(waits));
    await proxy.stop();
  }
}

async function floods() {
  const auth = `Proxy-Authorization: ${credentials("team1")}`;
  const send =
    (line, rest = "") =>
    (socket) =>
      socket.write(`${line} HTTP/1.1\r\n${auth}\r\n\r\n${rest}`);
  const peers = [
    ["Nobody", 0],
    ["A response in 1-byte chunks", 1, send(`GET ${FLOOD_URL}/tiny`)],
    ["20 of them", 20, send(`GET ${FLOOD_URL}/tiny`)],
    ["An upload in 1-byte chunks", 1, (socket) => uploadInTinyChunks(socket, FLOOD_URL, auth)],
    ["20 of them", 20, (socket) => uploadInTinyChunks(socket, FLOOD_URL, auth)],
    ["20 such uploads with no password", 20, (socket) => uploadInTinyChunks(socket, FLOOD_URL)],
    ["4 tunnels at full speed", 4, send(`CONNECT ${FLOODER.host}:${FLOODER.port}`, "GET /bulk")],
    ["520 lookups that hang", 520, (socket, index) => send(`GET http://hung${index}.example/`)(socket)],
  ];
  heading("Another client's request, beside", "Median, ms", "Longest, ms");
  const proxy = await startSamehost(folder, nextPort++, "--config", configFile(1, "JSON", 2));
  await timeRequests(proxy, after(2));
  for (const [name, count, begin] of peers) {
    const sockets = Array.from({ length: count }, () =>
      connect(proxy.port, proxy.host)
        .on("error", () => {})
        .resume(),
    );
    sockets.forEach(begin ?? String);
    row(name, ...summary(await timeRequests(proxy, after(FLOOD_SECONDS))));
    for (const socket of sockets) socket.resetAndDestroy();
    await sleep(200);
  }
}

for (const [name, section] of Object.entries({ Start: startUp, Reload: reloads, Flood: floods })) {
  if (!name.includes(only)) continue;
  await section();
  console.log();
}
process.exit();
