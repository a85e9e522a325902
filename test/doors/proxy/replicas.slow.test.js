import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { tempFile } from "../../support/cli.js";
import { available } from "../../support/programs.js";
import { ALLOWED } from "../../support/servers.js";
import { ask, bodyOf, eventually, freePort, head, proxyCommand, rawClient, site } from "./support.js";

const HAPROXY = "/usr/sbin/haproxy";

/** The configuration in the manual, with this test's addresses. */
function documentedConfig(port, replicas) {
  const manual = readFileSync(new URL("../../../docs/proxy.md", import.meta.url), "utf8");
  return /```haproxy\n(.*?)```/s
    .exec(manual)[1]
    .replace(/bind \S+/, `bind 127.0.0.1:${port}`)
    .replace(/10\.0\.0\.1([12]):3128 check port 9090/g, (_, number) => {
      const replica = replicas[number - 1];
      return `127.0.0.1:${replica.port} check port ${replica.adminPort}`;
    });
}

test.skipIf(!available("HAProxy", HAPROXY, ["-v"]))(
  "a rolling restart behind HAProxy loses no request",
  async () => {
    const origin = await site((_, response) => setTimeout(() => response.end("ok"), 30));
    const start = ({ port = 0, adminPort = 0 } = {}) =>
      proxyCommand([
        "--allow-private",
        ALLOWED,
        "--drain-delay-ms",
        "3000",
        "--listen",
        `${port}`,
        "--admin-listen",
        `${adminPort}`,
      ]);
    const replicas = [await start(), await start()];
    const front = { host: "127.0.0.1", port: await freePort() };
    const haproxy = spawn(HAPROXY, ["-db", "-f", tempFile("haproxy.cfg", documentedConfig(front.port, replicas))]);
    onTestFinished(() => void haproxy.kill("SIGKILL"));

    const kept = new Client(`http://127.0.0.1:${front.port}`);
    onTestFinished(() => kept.destroy());
    const tunnelled = head(`CONNECT allowed.test:${origin.port}`) + head("GET /", "Host: x", "Connection: close");
    const kinds = [
      async () => bodyOf(await ask(front, `GET ${origin.url()}`)),
      async () => {
        const { ended, socket } = rawClient(front, tunnelled);
        // Left half open, each tunnel would hold its replica until the drain timeout.
        return bodyOf(bodyOf(await ended.finally(() => socket.end())));
      },
      // No client sends a POST again, so a lost one cannot hide.
      async () => (await kept.request({ method: "POST", path: origin.url(), body: "x" })).body.text(),
    ];
    await eventually(async () => expect(await kinds[0]()).toBe("ok"));

    const answers = [];
    let isRestarting = true;
    const load = kinds.map(async (send) => {
      while (isRestarting) answers.push(await send().catch(String));
    });
    try {
      for (const replica of replicas) {
        await replica.logged({ outcome: "allowed" });
        await sleep(200);
        replica.child.kill("SIGTERM");
        expect(await replica.exited).toEqual([0, null]);
        await (await start(replica)).logged({ outcome: "allowed" });
      }
    } finally {
      isRestarting = false;
      await Promise.all(load);
    }
    expect(answers.filter((answer) => answer !== "ok")).toEqual([]);
    expect(answers.length).toBeGreaterThan(30);
  },
  120_000,
);
