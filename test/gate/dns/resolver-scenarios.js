// Runs inside a namespace whose only resolver is the server below. Prints what happened as JSON.
import { spawn } from "node:child_process";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { createGuard } from "../../../dist/index.js";
import { startDnsServer } from "../../support/dns-server.js";

// More names than the helpers take at once.
const CROWD = Array.from({ length: 700 }, (_, index) => `crowd${index}.test`);

const asked = await startDnsServer({ "healthy.test": "127.0.0.2", "wiki.corp.test": "127.0.0.4" });
const guard = createGuard({ allowPrivate: true, dnsTimeoutMs: 20_000 });
const viaGuard = async (name) => {
  const verdict = await guard.check(`http://${name}/`);
  return verdict.addresses ?? verdict.code;
};
const viaNode = async (name) => [(await lookup(name)).address];

/** Asks for a healthy name while fifty others hang, and gives up well before the resolver would give up on those. */
async function amongHung(hang, ask) {
  for (let count = 0; count < 50; count++) hang(`hung${count}.test`).catch(() => {});
  const started = performance.now();
  const answer = await Promise.race([ask("healthy.test"), sleep(5000, "stalled")]);
  return { answer, ms: performance.now() - started };
}

async function exitOfCommand(name) {
  const cli = fileURLToPath(new URL("../../../dist/cli/main.js", import.meta.url));
  const child = spawn(process.execPath, [
    cli,
    "check",
    "--allow-all-private",
    "--dns-timeout-ms=2000",
    `http://${name}/`,
  ]);
  return Promise.race([once(child, "close").then(([status]) => status), sleep(9000, "stalled")]);
}

const scenarios = {
  async names() {
    const names = ["in-hosts-file.test", "wiki", "wiki.", "missing.test", ...Array(20).fill("healthy.test")];
    const inTurn = [];
    for (const name of names.slice(0, 4)) inTurn.push(await viaGuard(name));
    const atOnce = await Promise.all(names.map(viaGuard));
    return {
      inTurn,
      atOnce: atOnce.slice(0, 4),
      healthyQueries: asked.filter((name) => name === "healthy.test").length,
    };
  },
  async crowd() {
    const answers = await Promise.all(CROWD.map(viaGuard));
    return answers.filter(Array.isArray).length;
  },
  guard: () => amongHung(viaGuard, viaGuard),
  plain: () => amongHung(viaNode, viaNode),
  application: () => amongHung(viaNode, viaGuard),
  bystander: () => amongHung(viaGuard, viaNode),
  command: async () => [await exitOfCommand("healthy.test"), await exitOfCommand("hung.test")],
};

writeSync(1, JSON.stringify(await scenarios[process.argv[2]]()));
// A normal exit would wait for the hung lookups.
process.kill(process.pid, "SIGKILL");
