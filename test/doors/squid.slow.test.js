// Behind Squid with its stock rules, which open tunnels to port 443 only.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { dirname } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { createGuard } from "../../src/index.js";
import { readPage } from "../../src/tools/reader/index.js";
import { tempFile } from "../support/cli.js";
import { available } from "../support/programs.js";
import { ALLOWED, startSite, stubResolver } from "../support/servers.js";
import { nodeGet } from "./contract/doors.js";

async function startSquid() {
  const free = await startSite(undefined, { host: "127.0.0.1" });
  await free.close();
  const hosts = tempFile("hosts", `${ALLOWED} site.test\n`);
  chmodSync(dirname(hosts), 0o755);
  // Its rule against loopback destinations must go, as the test's site is there.
  const stockRules = readFileSync("/etc/squid/squid.conf", "utf8").match(/^(?:acl|http_access(?!.*to_localhost)) .*/gm);
  const quiet = ["pid_filename none", "access_log none", "cache_log /dev/null", "pinger_enable off", "cache deny all"];
  const place = [`http_port 127.0.0.1:${free.port}`, `hosts_file ${hosts}`, "dns_nameservers 127.0.0.1"];
  const config = tempFile("squid.conf", [...stockRules, ...quiet, ...place, "visible_hostname squid.test"].join("\n"));
  chmodSync(dirname(config), 0o755);
  const squid = spawn("squid", ["-N", "-n", `test${free.port}`, "-f", config], { stdio: "ignore" });
  onTestFinished(() => squid.kill("SIGKILL"));
  const listens = () => once(connect(free.port, "127.0.0.1").end(), "connect");
  await expect.poll(listens, { timeout: 20_000 }).toEqual([]);
  return free.url();
}

test.runIf(available("Squid", "squid", ["-v"]))("plain HTTP goes as requests, and an upgrade as a tunnel", async () => {
  const site = await startSite((request, response) => response.end(`${request.url} ${request.headers.via}`));
  const resolver = stubResolver();
  const guard = createGuard({ upstreamProxy: await startSquid(), proxyResolves: true, resolver });
  onTestFinished(() => Promise.all([guard.close(), site.close()]));

  for (const [door, get] of Object.entries({
    fetch: async (url) => (await guard.fetch(url, { method: "POST", body: "a" })).text(),
    dispatcher: async (url) => (await fetch(url, { dispatcher: guard.dispatcher })).text(),
    agent: (url) => nodeGet(guard, url),
    reader: async (url) => (await readPage(url, { guard })).content,
  })) {
    for (const path of ["/first", "/second?a"]) {
      expect(await get(site.url(path, "site.test")), door).toContain(`${path} 1.1 squid.test`);
    }
  }

  const url = site.url("/", "site.test");
  const tunnelRefused = { code: "upstream-refused" };
  expect((await once(new WebSocket(url, { agent: guard.httpAgent }), "error"))[0]).toMatchObject(tunnelRefused);
  await expect(guard.dispatcher.upgrade({ origin: url, path: "/" })).rejects.toMatchObject(tunnelRefused);
});
