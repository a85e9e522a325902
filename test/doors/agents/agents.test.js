import { once } from "node:events";
import http from "node:http";
import { connect } from "node:net";
import axios from "axios";
import got from "got";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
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
