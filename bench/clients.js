// guard.fetch against undici's fetch, and the agents against request-filtering-agent, with the origin in another process.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { RequestFilteringHttpAgent, RequestFilteringHttpsAgent } from "request-filtering-agent";
import { Agent, fetch } from "undici";
import { createGuard } from "../dist/index.js";
import { compare, report, stayOnLoopback } from "./measure.js";

stayOnLoopback();

const HOST = "127.0.0.2";
const CONCURRENCY = 8;
// Many short rounds, because the machine's speed drifts from one tenth of a second to the next.
const ROUNDS = 1501;
const ORIGIN = `const respond = (_, response) => response.end("x".repeat(1024));
const pem = process.env.PEM;
const servers = [http.createServer(respond), https.createServer({ key: pem, cert: pem }, respond)];
Promise.all(servers.map((server) => events.once(server.listen(0, "${HOST}"), "listening")))
  .then(() => process.send(servers.map((server) => server.address().port)));
process.on("disconnect", process.exit);`;

const NEW_CERTIFICATE = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=bench`;
const pem = execFileSync("openssl", [...NEW_CERTIFICATE.split(" "), "-addext", `subjectAltName=IP:${HOST}`], {
  encoding: "utf8",
  stdio: "pipe",
});
const origin = spawn(process.execPath, ["-e", ORIGIN], {
  env: { PEM: pem },
  stdio: ["ignore", "inherit", "inherit", "ipc"],
});
const [[port, securePort]] = await once(origin, "message");
const url = `http://${HOST}:${port}/page`;

const load = (count, request) => () =>
  Promise.all(
    Array.from({ length: CONCURRENCY }, async () => {
      for (let sent = 0; sent < count / CONCURRENCY; sent++) await request();
    }),
  );

async function race(what, atLeast, count, ours, theirs, rounds = ROUNDS) {
  const { total, ratio, oursMs } = await compare(load(count, ours), load(count, theirs), rounds);
  const detail = `${(1 / ratio).toFixed(2)}x in the median round, ${((count * 1000) / oursMs).toFixed(0)} requests/s`;
  report(`${what}, in requests/s`, 1 / total, { atLeast }, detail);
}

const guard = createGuard({ allowPrivate: [HOST], resolver: async () => [HOST] });
const lookup = (_name, _options, answer) => answer(null, [{ address: HOST, family: 4 }]);
const [dispatcher, twin] = [new Agent({ connect: { lookup } }), new Agent()];
const unguarded = (target, through) => async () => (await fetch(target, { dispatcher: through })).text();
const noise = await compare(load(40, unguarded(url, twin)), load(40, unguarded(url, dispatcher)), ROUNDS);
console.log(`     ${(1 / noise.total).toFixed(2).padStart(6)}x  undici's fetch against itself, which shows the noise`);
// An address is judged in full at each request, and a name's addresses at each connection.
for (const [how, target] of Object.entries({ name: url.replace(HOST, "origin.example"), address: url })) {
  const guarded = async () => (await guard.fetch(target)).text();
  await race(
    `guard.fetch against undici's fetch, kept alive, by ${how}`,
    0.9,
    40,
    guarded,
    unguarded(target, dispatcher),
  );
}

// With no idle timeout, which is its fastest setting.
const filtering = { keepAlive: true, allowIPAddressList: [HOST] };
const ca = pem.slice(pem.indexOf("-----BEGIN CERTIFICATE"));
for (const [name, client, target, theirs, options] of [
  ["httpAgent", http, url, new RequestFilteringHttpAgent(filtering), {}],
  ["httpsAgent", https, `https://${HOST}:${securePort}/page`, new RequestFilteringHttpsAgent(filtering), { ca }],
]) {
  for (const [how, count, headers, rounds] of [
    ["kept alive", 80, {}],
    ["a connection each", 8, { connection: "close" }, client === https ? 201 : ROUNDS],
  ]) {
    const through = (agent) => () =>
      new Promise((resolve, reject) => {
        const onResponse = (response) => response.resume().on("end", resolve);
        client.get(target, { ...options, agent, headers }, onResponse).on("error", reject);
      });
    const what = `${name} against request-filtering-agent, ${how}`;
    await race(what, 1, count, through(guard[name]), through(theirs), rounds);
  }
  theirs.destroy();
}

await Promise.all([guard.close(), dispatcher.destroy(), twin.destroy()]);
origin.disconnect();
