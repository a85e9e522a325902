import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import {
  ask,
  basic,
  bodyOf,
  eventually,
  freePort,
  head,
  proxyCommand,
  rawClient,
  site,
  statusOf,
  tunnelTo,
} from "../../doors/proxy/support.js";
import { samehost, tempFile } from "../../support/cli.js";
import { available } from "../../support/programs.js";
import { ALLOWED, FORBIDDEN } from "../../support/servers.js";

const ALLOW = ["--allow-private", ALLOWED];
const configFile = (config) => tempFile("proxy.json", JSON.stringify(config));

test("logs one line for each decision, and counts them under bounded labels", async () => {
  const [proxy, origin] = [await proxyCommand([...ALLOW, "--only", "allowed.test", "--report-only"]), await site()];
  await ask(proxy, `GET ${origin.url("/secret", "allowed.test")}`, "Cookie: secret");
  await ask(proxy, `GET ${origin.url("/", "other.test")}`);
  await ask(proxy, "CONNECT forbidden.test:443");
  await ask(proxy, "GET /secret");
  await proxy.logged({ event: "failure" });
  const common = { time: expect.stringMatching(/^\d{4}-.*Z$/), event: "decision", source: "127.0.0.1", door: "proxy" };
  const place = { method: "GET", port: origin.port, address: ALLOWED, rule: ALLOWED, ruleSource: "--allow-private" };
  expect(proxy.events.filter(({ event }) => event === "decision")).toEqual([
    { ...common, ...place, outcome: "allowed", host: "allowed.test" },
    { ...common, ...place, outcome: "reported", code: "not-listed", host: "other.test" },
    {
      ...common,
      method: "CONNECT",
      outcome: "refused",
      code: "private-address",
      host: "forbidden.test",
      port: 443,
      address: FORBIDDEN,
    },
  ]);
  const { text } = await proxy.admin("/metrics");
  expect(text).toContain('samehost_proxy_decisions_total{client="",outcome="refused",code="private-address"} 1');
  expect(text).toContain('samehost_proxy_failures_total{client="",code="not-a-proxy-request"} 1');
  expect(text).not.toContain(".test");
  expect(JSON.stringify(proxy.events)).not.toContain("secret");
  expect([await proxy.admin("/healthz"), await proxy.admin("/")]).toMatchObject([{ status: 200 }, { status: 404 }]);
});

test("never dials its admin port", async () => {
  const proxy = await proxyCommand(["--allow-all-private"]);
  for (const host of ["127.0.0.1", "localhost", "[::ffff:7f00:1]"]) {
    expect(await ask(proxy, `GET http://${host}:${proxy.adminPort}/metrics`)).toMatch(/ 403 .*itself listens/s);
  }
});

test("gives each client its own policy and its own connections", async () => {
  const origin = await site();
  const path = configFile({
    allowPrivate: [ALLOWED],
    deny: ["other.test"],
    ports: [origin.port],
    clients: {
      inside: { passwordEnv: "INSIDE_PASSWORD", allowPrivate: [ALLOWED], deny: ["own.test"] },
      twin: { password: ["old", "new"], allowPrivate: [ALLOWED] },
      outside: { passwordFile: "password.txt" },
    },
  });
  writeFileSync(join(dirname(path), "password.txt"), "\ufefffrom a file\r\n");
  const proxy = await proxyCommand(["--config", path, "--deny", "flag.test"], { env: { INSIDE_PASSWORD: "from env" } });
  const [inside, outside] = [basic("inside", "from env"), basic("outside", "from a file")];
  const get = (host, ...headers) => ask(proxy, `GET ${origin.url("/", host)}`, ...headers);

  expect([bodyOf(await get("allowed.test", inside)), bodyOf(await get("allowed.test", inside))]).toEqual(["ok", "ok"]);
  expect(await get("allowed.test", outside)).toMatch(/private-address.*in the config file/s);
  expect(origin.connections).toBe(1);
  expect([bodyOf(await get("allowed.test", basic("twin", "new"))), origin.connections]).toEqual(["ok", 2]);
  for (const host of ["other.test", "own.test", "flag.test"]) expect(await get(host, inside)).toContain("(denied)");
  expect(await ask(proxy, "CONNECT allowed.test:1", inside)).toContain("(port-not-allowed)");
  expect(statusOf(await get("allowed.test"))).toBe(407);
  await proxy.logged({ client: "outside", outcome: "refused" });
});

test("--allow-anonymous serves requests without credentials, but not wrong ones", async () => {
  const flags = [...ALLOW, "--allow-anonymous", "--config", configFile({ clients: { one: { password: "p" } } })];
  const [proxy, origin] = [await proxyCommand(flags), await site()];
  expect(statusOf(await ask(proxy, `GET ${origin.url()}`))).toBe(200);
  expect(statusOf(await ask(proxy, `GET ${origin.url()}`, basic("one", "wrong")))).toBe(407);
});

test("SIGHUP reloads the policy, and a bad file keeps the old one", async () => {
  const path = configFile({ allowPrivate: [ALLOWED] });
  const [proxy, origin] = [await proxyCommand(["--config", path]), await site()];
  const get = async () => statusOf(await ask(proxy, `GET ${origin.url()}`));
  async function reload(content) {
    proxy.events.length = 0;
    writeFileSync(path, content);
    proxy.child.kill("SIGHUP");
    await proxy.logged({ event: "reload" });
    return proxy.events.find(({ event }) => event === "reload").outcome;
  }
  expect(await get()).toBe(200);
  for (const bad of ["", "{", '{"onyl": []}', '{"clients": {"a": {}}}', JSON.stringify({ upstreamProxy: proxy.url })]) {
    expect([await reload(bad), await get()]).toEqual(["failed", 200]);
  }
  const before = origin.connections;
  expect([await reload(`{"allowPrivate": ["${ALLOWED}"]}`), await get()]).toEqual(["ok", 200]);
  expect(origin.connections).toBe(before + 1);
  expect([await reload("{}"), await get()]).toEqual(["ok", 403]);
  expect([await reload('{"clients": {}}'), await get()]).toEqual(["ok", 407]);
  expect((await proxy.admin("/metrics")).text).toContain('samehost_proxy_reloads_total{outcome="failed"} 5');
});

test("SIGTERM fails the health check, finishes what is open and exits with 0", async () => {
  const [proxy, origin] = [await proxyCommand(ALLOW), await site(() => {})];
  const client = rawClient(proxy, head(`GET ${origin.url()}`));
  const [, response] = await once(origin.server, "request");
  proxy.child.kill("SIGTERM");
  await proxy.logged({ event: "draining", connections: 1 });
  expect((await proxy.admin("/healthz")).status).toBe(503);
  await expect(once(connect(proxy.port, proxy.host), "connect")).rejects.toMatchObject({ code: "ECONNREFUSED" });
  response.end("finished");
  expect(bodyOf(await client.ended)).toBe("finished");
  expect(await proxy.exited).toEqual([0, null]);
  expect(proxy.events.at(-1).event).toBe("stopped");
});

test.each([
  ["the drain's deadline", ["--drain-timeout-ms", "100"], ["SIGTERM"]],
  ["a second signal", ["--drain-delay-ms", "600000"], ["SIGTERM", "SIGTERM"]],
  ["SIGINT", ["--drain-delay-ms", "600000"], ["SIGINT"]],
])("an open tunnel is ended by %s", async (_, flags, signals) => {
  const proxy = await proxyCommand([...ALLOW, ...flags]);
  await tunnelTo(proxy, await site());
  for (const signal of signals) {
    proxy.child.kill(signal);
    await proxy.logged({ event: "draining" });
  }
  expect(await proxy.exited).toEqual([0, null]);
});

test.each([
  ["has gone", "destroy", 1],
  ["has stalled", "pause", 500],
])(
  "serves on when the log's reader %s",
  async (_, method, batches) => {
    const [proxy, origin] = [await proxyCommand([...ALLOW, "--only", ALLOWED]), await site()];
    proxy.child.stdout[method]();
    const refused = `GET http://${"a".repeat(60).concat(".").repeat(4)}test/`;
    const batch = head(refused).repeat(29) + head(refused, "Connection: close");
    for (let sent = 0; sent < batches; sent++) await rawClient(proxy, batch).ended;
    await eventually(async () => expect((await proxy.admin("/metrics")).text).toMatch(/log_dropped_total [1-9]/));
    expect(bodyOf(await ask(proxy, `GET ${origin.url()}`))).toBe("ok");
    proxy.child.kill("SIGTERM");
    expect(await once(proxy.child, "exit")).toEqual([0, null]);
  },
  120_000,
);

test.skipIf(!available("prlimit", "prlimit"))("recovers from running out of file descriptors", async () => {
  const [proxy, origin] = [await proxyCommand(ALLOW, { wrapper: ["prlimit", "--nofile=128"] }), await site()];
  const clients = Array.from({ length: 100 }, () => rawClient(proxy));
  await Promise.all(clients.map(({ socket }) => once(socket, "connect")));
  for (const { socket } of clients) socket.write(head(`CONNECT allowed.test:${origin.port}`));
  clients.push(...Array.from({ length: 100 }, () => rawClient(proxy, head(`CONNECT allowed.test:${origin.port}`))));
  await proxy.logged({ code: "EMFILE", status: 503 });
  for (const { socket } of clients) socket.destroy();
  await eventually(async () => expect(bodyOf(await ask(proxy, `GET ${origin.url()}`))).toBe("ok"));
  await eventually(async () => expect((await proxy.admin("/metrics")).text).toContain("samehost_proxy_connections 0"));
});

test("does not start as its own upstream from the environment", async () => {
  const port = await freePort();
  const result = await samehost(["proxy", "--listen", `${port}`], { env: { HTTPS_PROXY: `http://localhost:${port}` } });
  expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining("is this proxy itself") });
});

test("says so when its port is taken", async () => {
  const { port } = await site();
  const result = await samehost(["proxy", "--listen", `${ALLOWED}:${port}`, "--admin-listen", "0"]);
  expect(result).toMatchObject({ status: 3, stderr: expect.stringContaining("Another program has that port") });
});

test.each([
  [["--listen", "0.0.0.0:0"], {}, "--allow-anonymous"],
  [["--listen", "127.0.0.1"], {}, "--listen: must be HOST:PORT"],
  [["--max-connections", "1e3"], {}, "--max-connections: must be a whole number"],
  [[], { clients: null }, "clients: must map names"],
  [[], { clients: { "a:hunter2": {} } }, "is not a name"],
  [[], { clients: { a: { only: [] } } }, "clients: a: needs exactly one of"],
  [[], { clients: { a: null } }, "clients: a: needs exactly one of"],
  [[], { clients: { a: { password: "hunter2", passwordEnv: "X" } } }, "needs exactly one of"],
  [[], { clients: { a: { "password:hunter2": null } } }, "clients: a: has an unknown key"],
  [[], { clients: { a: { password: "first", hunter2: null } } }, "clients: a: has an unknown key"],
  [[], { clients: { a: { password: 1234 } } }, "Put quotes round a number"],
  [[], { clients: { a: { passwordEnv: "hunter2" } } }, "passwordEnv: names a variable that is not set"],
  [[], { clients: { a: { passwordFile: "hunter2" } } }, "passwordFile: names a file that cannot be read (ENOENT)"],
  [[], { clients: { a: { password: "hunter2", onyl: [] } } }, 'Did you mean "only"?'],
  [[], { clients: { a: { password: "hunter2", deny: "x.test" } } }, "clients: a: deny: must be a list"],
])("exits with 2 for %j and %j", async (flags, config, message) => {
  const { status, stderr } = await samehost(["proxy", "--config", configFile(config), ...flags]);
  expect([status, stderr]).toEqual([2, expect.stringContaining(message)]);
  expect(stderr).not.toContain("hunter2");
});
