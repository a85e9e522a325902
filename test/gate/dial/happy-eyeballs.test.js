import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { createGuard } from "../../../src/index.js";
import { ALLOWED, startSite } from "../../support/servers.js";

const STALLED = "127.0.0.4";

/** A stopped listener whose queue is full, so that the kernel drops further attempts without an answer. */
async function startBlackHole(port) {
  const program = `require("net").createServer().listen({ host: "${STALLED}", port: ${port}, backlog: 1 }, () => {
    require("fs").writeSync(1, "ready");
    process.kill(process.pid, "SIGSTOP");
  })`;
  const child = spawn(process.execPath, ["-e", program]);
  await once(child.stdout, "data");
  const fillers = [connect(port, STALLED), connect(port, STALLED)].map((socket) => socket.on("error", () => {}));
  await Promise.all(fillers.map((socket) => once(socket, "connect")));
  onTestFinished(() => {
    child.kill("SIGKILL");
    for (const socket of fillers) socket.destroy();
  });
}

test.runIf(process.platform === "linux")("an address that never answers is overtaken by the next", async () => {
  const site = await startSite();
  await startBlackHole(site.port);
  const resolver = async (name) => (name === "allowed.test" ? [STALLED, ALLOWED] : [STALLED]);
  const guard = createGuard({ allowPrivate: true, resolver });
  onTestFinished(() => Promise.all([guard.close(), site.close()]));

  const control = guard.fetch(site.url("/", "other.test"), { signal: AbortSignal.timeout(1000) });
  await expect(control).rejects.toMatchObject({ name: "TimeoutError" });
  expect(await (await guard.fetch(site.url("/", "allowed.test"))).text()).toBe("ok");
});
