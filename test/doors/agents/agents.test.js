import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { connect } from "node:net";
import { setImmediate, setTimeout } from "node:timers/promises";
import axios from "axios";
import got from "got";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { createGuard } from "../../../src/index.js";
import { tempFile } from "../../support/cli.js";
import { ALLOWED, FORBIDDEN, startSite, stubResolver } from "../../support/servers.js";
import { nodeGet } from "../contract/doors.js";

const guard = createGuard({ allowPrivate: [ALLOWED], resolver: stubResolver({ "uncertified.test": [ALLOWED] }) });
let site, secure, forbidden;

beforeAll(async () => {
  site = await startSite((request, response) => request.url === "/hang" || response.end("ok"));
  secure = await startSite((request, response) => response.end(String(request.socket.servername)), { tls: true });
  forbidden = await startSite((_, response) => response.end("forbidden"), { host: FORBIDDEN, port: site.port });
});
afterAll(() => Promise.all([guard, site, secure, forbidden].map((each) => each.close())));

test("a caller's lookup and createConnection are ignored", async () => {
  const lookup = (_, { all }, done) =>
    all ? done(null, [{ address: FORBIDDEN, family: 4 }]) : done(null, FORBIDDEN, 4);
  const createConnection = () => connect(site.port, FORBIDDEN);
  const url = site.url("/", "allowed.test");
  expect(await nodeGet(guard, url, { lookup, createConnection })).toBe("ok");
  expect(forbidden.connections).toBe(0);
  expect(await nodeGet(guard, url, { lookup, agent: false })).toBe("forbidden");
});

test.each([
  [{ hostname: "0x7f.3" }, "non-canonical-ip"],
  [{ hostname: `${ALLOWED}/`, setHost: false }, "invalid-host"],
  [{ hostname: `${FORBIDDEN}@${ALLOWED}` }, "userinfo"],
  [{ hostname: "::1" }, "private-address"],
  [{ port: "0x50" }, "invalid-port"],
])("the options %j, which no URL parser has seen, are %s", async (options, code) => {
  await expect(nodeGet(guard, site.url(), options)).rejects.toMatchObject({ code });
});

test("a Unix socket is refused, whatever the policy", async () => {
  const socketPath = `${tempFile("x", "")}.sock`;
  let connections = 0;
  const server = http.createServer((_, response) => response.end("unix")).on("connection", () => connections++);
  await once(server.listen(socketPath), "listening");
  onTestFinished(() => server.close());
  const open = createGuard({ allowPrivate: true });
  const refused = { code: "unix-socket" };

  await expect(nodeGet(open, "http://localhost/", { socketPath })).rejects.toMatchObject(refused);
  await expect(nodeGet(open, "https://localhost/", { socketPath })).rejects.toMatchObject(refused);
  await expect(axios.get("http://localhost/", { socketPath, httpAgent: open.httpAgent })).rejects.toMatchObject(
    refused,
  );
  const options = { enableUnixSockets: true, agent: { http: open.httpAgent } };
  await expect(got(`http://unix:${socketPath}:/`, options)).rejects.toMatchObject(refused);
  const [error] = await once(new WebSocket(`ws+unix:${socketPath}:/`, { agent: open.httpAgent }), "error");
  expect(error).toMatchObject(refused);

  expect(connections).toBe(0);
  expect(await nodeGet(open, "http://localhost/", { socketPath, agent: false })).toBe("unix");
});

test("TLS is checked on the name, and the caller's TLS options hold", async () => {
  expect(await nodeGet(guard, secure.url("/", "allowed.test"))).toBe("allowed.test");
  const url = secure.url("/", "uncertified.test");
  await expect(nodeGet(guard, url)).rejects.toMatchObject({ code: "ERR_TLS_CERT_ALTNAME_INVALID" });
  expect(await nodeGet(guard, url, { rejectUnauthorized: false })).toBe("uncertified.test");
  await expect(nodeGet(guard, url, { key: "nonsense", cert: "nonsense" })).rejects.toThrow(/PEM/);
});

test("a request's timeout and signal work", async () => {
  const request = http.get(site.url("/hang"), { agent: guard.httpAgent, timeout: 20 }).on("error", () => {});
  await once(request, "timeout");
  request.destroy();
  await expect(nodeGet(guard, site.url("/hang"), { signal: AbortSignal.timeout(20) })).rejects.toMatchObject({
    name: "AbortError",
  });
});

test("close ends the connections in use", async () => {
  const closing = createGuard({ allowPrivate: [ALLOWED] });
  const outcomes = [];
  for (const start of [() => nodeGet(closing, site.url("/hang")), () => closing.fetch(site.url("/hang"))]) {
    outcomes.push(start().catch(() => "ended"));
    await once(site.server, "request");
  }
  await closing.close();
  expect(await Promise.all(outcomes)).toEqual(["ended", "ended"]);
});

describe.each([
  ["httpAgent", http],
  ["httpsAgent", https],
])("the pool of %s", (name, client) => {
  /** A site that never closes an idle connection itself. `/slow` answers when `finish` is called. */
  async function startPool(keepAlive) {
    let finish;
    const origin = await startSite(
      (request, response) => {
        response.setHeader("connection", "keep-alive");
        const hint = request.headers["x-hint"] ?? keepAlive;
        if (hint) response.setHeader("keep-alive", hint);
        if (request.url === "/slow") finish = () => response.end();
        else response.end();
      },
      { tls: client === https },
    );
    origin.server.keepAliveTimeout = 0;
    const fresh = createGuard({ allowPrivate: [ALLOWED] });
    onTestFinished(() => Promise.all([fresh.close(), origin.close()]));
    async function get(path, options, onResponse) {
      const request = client.get(origin.url(path), { agent: fresh[name], ...options }, onResponse);
      const [[socket], [response]] = await Promise.all([once(request, "socket"), once(request, "response")]);
      const timeout = socket.timeout ?? 0;
      await once(response.resume(), "end");
      await setImmediate();
      return { socket, timeout };
    }
    return { origin, get, finish: () => finish() };
  }

  test.each([undefined, "max=9, timeout=2"])("closes an idle connection, given Keep-Alive: %s", async (hint) => {
    const { origin, get } = await startPool(hint);
    const { socket } = await get("/");
    expect((await get("/")).socket).toBe(socket);
    await once(socket, "close");
    await get("/");
    expect(origin.connections).toBe(2);
  });

  test("does not keep a connection that the server is about to close", async () => {
    const { get } = await startPool("timeout=1");
    expect((await get("/")).socket.destroyed).toBe(true);
  });

  test("follows the server's latest hint", async () => {
    const { get } = await startPool();
    const hinting = async (hint) => (await get("/", { headers: { "x-hint": hint } })).socket;
    const socket = await hinting("timeout=2");
    await hinting("timeout=60");
    await setTimeout(1500);
    expect(socket.destroyed).toBe(false);
    expect(await hinting("timeout=1")).toBe(socket);
    expect(socket.destroyed).toBe(true);
  });

  test("leaves a connection alone while it is in use, and closes it once it is idle again", async () => {
    const { origin, get, finish } = await startPool("timeout=2");
    await get("/");
    const slow = get("/slow");
    await once(origin.server, "request");
    await setTimeout(1500);
    finish();
    await once((await slow).socket, "close");
    expect(origin.connections).toBe(1);
  });

  test("gives each request its own timeout, on a new connection and on a kept one", async () => {
    const { origin, get } = await startPool();
    const timeouts = [];
    for (const timeout of [5000, undefined, 5000]) timeouts.push((await get("/", { timeout })).timeout);
    await get("/", {}, (response) => response.socket.setTimeout(7000));
    timeouts.push((await get("/")).timeout);
    expect([timeouts, origin.connections]).toEqual([[5000, 0, 5000, 0], 1]);
  });

  test("connects from the localAddress that a request names", async () => {
    const { get } = await startPool();
    await get("/");
    expect((await get("/", { localAddress: "127.0.0.4" })).socket.localAddress).toBe("127.0.0.4");
  });
});

test("a timeout, a signal and close each end the wait for DNS, and nothing is dialled afterwards", async () => {
  let answer;
  const answered = new Promise((resolve) => {
    answer = resolve;
  });
  const slow = createGuard({ allowPrivate: [ALLOWED], resolver: () => answered, dnsTimeoutMs: 60_000 });
  const quiet = await startSite();
  onTestFinished(() => Promise.all([slow.close(), quiet.close()]));
  const url = quiet.url("/", "allowed.test");

  const request = http.get(url, { agent: slow.httpAgent, timeout: 20 });
  await once(request, "timeout");
  expect((await once(request.destroy(), "error"))[0].code).toBe("ECONNRESET");
  await expect(nodeGet(slow, url, { signal: AbortSignal.timeout(20) })).rejects.toMatchObject({ name: "AbortError" });
  const closed = nodeGet(slow, url).catch(({ code }) => code);
  await slow.close();
  expect(await closed).toBe("ECONNRESET");

  answer([ALLOWED]);
  expect(await nodeGet(slow, url)).toBe("ok");
  expect(quiet.connections).toBe(1);
});

test("httpAgent takes a host and a port as arguments, as old wrappers pass them", async () => {
  const wrapper = { addRequest: (request, { host, port }) => guard.httpAgent.addRequest(request, host, port) };
  const [response] = await once(http.get(site.url("/"), { agent: wrapper }), "response");
  expect(response.resume().statusCode).toBe(200);
  const before = forbidden.connections;
  const [error] = await once(http.get(forbidden.url("/"), { agent: wrapper }), "error");
  expect([error.code, forbidden.connections]).toEqual(["private-address", before]);
  expect(await nodeGet(guard, forbidden.url("/"), { agent: false })).toBe("forbidden");
  expect(forbidden.connections).toBe(before + 1);
});
