// A client that ignores our hook is played by a patched one, in a process of its own.
import { expect, onTestFinished, test } from "vitest";
import { runProgram } from "../support/cli.js";
import { startSite } from "../support/servers.js";

const SAMEHOST = new URL("../../dist/index.js", import.meta.url);
const FETCH = "(await guard.fetch(url)).text()";
const GET = "new Promise((resolve) => http.get(url, { agent: guard.httpAgent }, () => resolve('ok')))";

test.each([
  ["undici's Agent does nothing", 'require("undici").Agent = class {}', FETCH],
  ["undici's fetch ignores its dispatcher", 'require("undici").fetch = async () => new Response("unguarded")', FETCH],
  ["node:http ignores createConnection", "http.Agent.prototype.addRequest = () => {}", GET],
])("the door refuses to work where %s", async (_, patch, request) => {
  const site = await startSite();
  onTestFinished(() => site.close());
  async function outcome(setUp) {
    const program = `${setUp};
      const url = "${site.url()}";
      import("${SAMEHOST}")
        .then(({ createGuard }) => createGuard({ allowPrivate: true }))
        .then(async (guard) => ${request})
        .then(console.log, (error) => console.log(error.message))
        .then(() => process.exit());`;
    return (await runProgram(process.execPath, ["-e", program])).stdout;
  }
  expect(await outcome(patch)).toMatch(/^samehost cannot guard this client here/);
  expect(site.connections).toBe(0);
  expect([await outcome(""), site.connections]).toEqual(["ok\n", 1]);
});
