import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { setImmediate, setTimeout } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { createGuard } from "../../../src/index.js";
import { ALLOWED, startSite } from "../../support/servers.js";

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

  test.each([undefined, "timeout=2, max=9"])("closes an idle connection, given Keep-Alive: %s", async (hint) => {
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
