// Ill-behaved clients and destinations, and a reload every few seconds, mixed with another client's good requests that
// must all succeed. Exits with 1 if one is lost, or if memory or descriptors grow.
//  node bench/proxy-soak.js [--seconds 300]
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { respondInTinyChunks, uploadInTinyChunks } from "./proxy/floods.js";
import { QUICK_NAME, startResolver } from "./proxy/names.js";
import { descriptors, isolate, median, ORIGIN, residentMb, scratchFolder, startSamehost } from "./proxy/rig.js";

const WORKERS = 100;
const TIMEOUT_MS = 3000;
const MAX_GROWTH = 1.1;
const PERIODS = 5;
const RELOAD_MS = 5000;
/** Longer than the system waits for a lookup, and then the lookup helpers for more work. */
const SETTLE_MS = 70_000;

isolate();
// Small kernel buffers make a stalled peer hold the proxy back at once, and spare the machine's memory.
for (const name of ["tcp_rmem", "tcp_wmem"]) writeFileSync(`/proc/sys/net/ipv4/${name}`, "4096 131072 131072");
const seconds = Number(parseArgs({ options: { seconds: { type: "string", default: "300" } } }).values.seconds);
const BLOCK = Buffer.alloc(2 ** 17);
const AT = `${QUICK_NAME}:${ORIGIN.port}`;
const pick = (items) => items[Math.floor(Math.random() * items.length)];
const login = (name, password = "p") => `Proxy-Authorization: Basic ${btoa(`${name}:${password}`)}`;
const headOf = (line, ...headers) => `${[`${line} HTTP/1.1`, ...headers].join("\r\n")}\r\n\r\n`;
/** `limited` is mostly past its limits, and every other reload removes `fickle`. */
const head = (line, ...headers) => headOf(line, login(pick(["bad", "bad", "limited", "fickle"])), ...headers);

function flood(socket, blocks = 8) {
  if (blocks > 0 && socket.writable) socket.write(BLOCK, (error) => error || flood(socket, blocks - 1));
  return socket;
}

function send(socket, text) {
  socket.write(text);
  return socket;
}

/** What the destination does, by the path that it is asked for. */
const DESTINATIONS = {
  good: (socket) => socket.end("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 4\r\n\r\ngood"),
  kept: (socket) => socket.write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"),
  reset: (socket) => socket.resetAndDestroy(),
  cut: (socket) => socket.write("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nx", () => socket.resetAndDestroy()),
  stall: (socket) => socket.pause(),
  halfClose: (socket) => socket.pause().end(),
  flood: (socket) => flood(send(socket, "HTTP/1.1 200 OK\r\n\r\n")),
  garbage: (socket) => socket.write("\0\r\n\r\n"),
  tiny: (socket) => setTimeout(() => socket.destroy(), 200) && respondInTinyChunks(socket),
  // A second response that nobody asked for, which must never reach another client.
  surplus: (socket) => {
    socket.write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
    socket.once("data", () => socket.write("HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nplanted"));
    socket.isPlanted = true;
  },
  upgrade: (socket) => socket.write("HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n"),
};

const OPENINGS = [
  (path) => head(`GET http://${AT}/${path}`),
  (path) => head(`GET http://${AT}/${path}`).repeat(3),
  (path) => head(`PUT http://${AT}/${path}`, "Content-Length: 99999999"),
  (path) => head(`GET http://${AT}/${path}`, "Connection: upgrade", `Upgrade: ${pick(["websocket", "h2c"])}`),
  (path) => head(`CONNECT ${AT}`) + head(`GET /${path}`),
  (path) => head(`CONNECT ${AT}`) + head(`GET /${path}`),
  () => head(pick(["CONNECT 127.0.0.3:80", "GET http://127.0.0.3\\@x/", `CONNECT ${ORIGIN.host}:1`])),
  () => head(`GET http://hung${counts.bad}.example/`),
  () => headOf(`GET http://${AT}/good`, login("bad", counts.bad)),
  () => head(`CONNECT ${AT}`) + pick(["\x16\x03\x01\x02\x00\x01", "\x16\x03\x01\x00\x00"]),
  () => pick(["GET http://", "\x16\x03\x01", head("GET /", `X: ${"x".repeat(70_000)}`)]),
];

/** What a client does next. Those that take no step to close leave it to the proxy's deadlines. */
const CLIENTS = [
  (socket) => socket.resetAndDestroy(),
  (socket) => socket.destroy(),
  (socket) => socket.resume().end(),
  (socket) => flood(socket, 2).resume(),
  (socket) => socket.pause(),
];

const origin = createServer({ allowHalfOpen: true }, (socket) => {
  socket.on("error", () => {}).setTimeout(TIMEOUT_MS * 10, () => socket.destroy());
  socket.on("data", (bytes) => {
    const path = /^\w+ \/(\w+)/.exec(bytes.toString("latin1", 0, 20))?.[1];
    if (socket.writable && !socket.isPlanted) DESTINATIONS[path]?.(socket);
  });
});
await once(origin.listen(ORIGIN), "listening");

const timeouts = ["--idle-timeout-ms", TIMEOUT_MS, "--headers-timeout-ms", TIMEOUT_MS].map(String);
const folder = scratchFolder();
const configPath = join(folder, "proxy.json");

function writeConfig(hasFickle) {
  const client = { password: "p", allowPrivate: [ORIGIN.host] };
  const limited = { ...client, maxConnections: 5, requestsPerSecond: 5 };
  const clients = { good: client, bad: client, limited, ...(hasFickle && { fickle: client }) };
  const deny = Array.from({ length: 5000 }, (_, index) => `denied-${index}.example`);
  writeFileSync(configPath, JSON.stringify({ deny, clients }));
}

await startResolver();
writeConfig(true);
const proxy = await startSamehost(folder, 3001, "--config", configPath, "--dns-timeout-ms", "2000", ...timeouts);
await sleep(1000);
const descriptorsAtRest = descriptors(proxy.pid);
const counts = { bad: 0, good: 0, lost: 0, slowestMs: 0, steadyCuts: 0 };
let isRunning = true;

async function misbehave() {
  while (isRunning) {
    const socket = connect({ host: proxy.host, port: proxy.port, allowHalfOpen: true }).on("error", () => {});
    socket.write(pick(OPENINGS)(pick(Object.keys(DESTINATIONS))), () => {
      setTimeout(() => socket.destroyed || pick(CLIENTS)(socket), Math.random() * 20);
    });
    // Long after the proxy should have let go of it, so that its end cannot hide a leak.
    socket.setTimeout(TIMEOUT_MS * 10, () => socket.destroy());
    counts.bad++;
    await sleep(Math.random() * 2000);
  }
}

async function behave() {
  while (isRunning) {
    const request = pick([
      headOf(`GET http://${AT}/good`, login("good"), "Connection: close"),
      headOf(`CONNECT ${AT}`, login("good")) + headOf("GET /good"),
    ]);
    const start = performance.now();
    const reply = await send(connect(proxy.port, proxy.host), request)
      .toArray()
      .catch(() => []);
    counts[reply.join("").endsWith("good") ? "good" : "lost"]++;
    counts.slowestMs = Math.max(counts.slowestMs, performance.now() - start);
    await sleep(10);
  }
}

async function uploadTinyChunks() {
  while (isRunning) {
    const socket = connect(proxy.port, proxy.host).on("error", () => {});
    uploadInTinyChunks(socket.resume(), `http://${AT}/`, login(pick(["bad", "nobody"])));
    await sleep(300);
    socket.destroy();
    await sleep(2000);
  }
}

/** One download at 160 KB a second, which must outlive every idle limit and reload. */
async function readSteadily() {
  const source = createServer((socket) =>
    flood(
      socket.on("error", () => {}),
      Number.POSITIVE_INFINITY,
    ),
  );
  await once(source.listen(0, ORIGIN.host), "listening");
  const tunnel = headOf(`CONNECT ${QUICK_NAME}:${source.address().port}`, login("good"));
  const socket = send(connect(proxy.port, proxy.host), tunnel).on("error", () => counts.steadyCuts++);
  for (; isRunning; await sleep(100)) socket.read(16_000);
  socket.resetAndDestroy();
}

async function reloadAgainAndAgain() {
  for (let round = 1; isRunning; round++) {
    writeConfig(round % 2 === 0);
    process.kill(proxy.pid, "SIGHUP");
    await sleep(RELOAD_MS);
  }
}

const workers = [
  behave,
  behave,
  uploadTinyChunks,
  readSteadily,
  reloadAgainAndAgain,
  ...Array(WORKERS).fill(misbehave),
].map((work) => work());
console.log("| Until second | Resident MB | Descriptors |\n| --- | --- | --- |");
const periods = [];
for (let period = 1; period <= PERIODS; period++) {
  const samples = [];
  for (let second = 0; second < seconds / PERIODS; second++) {
    await sleep(1000);
    samples.push([residentMb(proxy.pid), descriptors(proxy.pid)]);
  }
  const [memory, open] = [0, 1].map((column) => median(samples.map((sample) => sample[column])));
  periods.push({ memory, open });
  console.log(`| ${(seconds * period) / PERIODS} | ${memory.toFixed(0)} | ${open} |`);
}
isRunning = false;
await Promise.all(workers);
for (let waited = 0; waited < SETTLE_MS && descriptors(proxy.pid) > descriptorsAtRest; waited += 1000)
  await sleep(1000);

const descriptorsAfter = descriptors(proxy.pid);
console.log(`\n${counts.bad} ill-behaved connections. Good requests: ${counts.good} served, ${counts.lost} lost.`);
const reloads = readFileSync(join(folder, "samehost.log"), "latin1").split('"reload","outcome":"ok"').length - 1;
console.log(
  `The slowest took ${counts.slowestMs.toFixed(0)} ms. ${reloads} reloads. The steady reader was cut ${counts.steadyCuts} times.`,
);
console.log(`Descriptors at rest: ${descriptorsAtRest} before, ${descriptorsAfter} after.`);
// The first period is warm-up.
const isFlat = periods.at(-1).memory <= periods[1].memory * MAX_GROWTH && descriptorsAfter <= descriptorsAtRest;
const hasPassed = isFlat && counts.lost === 0 && counts.steadyCuts === 0 && reloads > 0;
console.log(hasPassed ? "Passed." : "FAILED.");
process.exit(hasPassed ? 0 : 1);
