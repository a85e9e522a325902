import { rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { CLI, runProgram, samehost } from "../support/cli.js";
import { withOwnNames } from "../support/own-names.js";
import { available } from "../support/programs.js";

test.each([
  [[], /Usage: samehost/],
  [["check"], /No URL to check/],
  [["check", "--file", "no-such-file"], /Cannot read no-such-file \(ENOENT\)/],
  [["check", "--file", "https://SECRET@a.example"], /takes a path/],
  [["check", "--flor"], /Did you mean --floor/],
  [["check", "--url=https://SECRET@a.example"], /unknown option/],
  [["https://SECRET@a.example"], /unknown command/],
  [["check", "--deny", "10.0.0.*", "http://10.0.0.1"], /--deny: .*"10\.0\.0\.0\/24"/],
  [["check", "--deny", "--json", "http://8.8.8.8"], /--deny needs a value/],
  [["check", "--file", "--floor"], /--file needs a value/],
  [["run", "--deny", "--", "echo", "ran"], /--deny needs a value/],
  [["fetch", "--user-agent", "--raw", "http://127.0.0.3:1"], /--user-agent needs a value/],
  [["hook", "--deny", "--floor"], /lacks its value/],
  [["hook", "--deny", "-h"], /--deny needs a value/],
  [["check", "--deny", "blocked.txt", "http://8.8.8.8"], /--deny-file/],
  [["check", "--deny", "", "http://10.0.0.1"], /--deny: is empty/],
  [["check", "--resolve", "a.example", "http://10.0.0.1"], /NAME=ADDRESS/],
  [["check", "--resolve", "a.localhost=127.0.0.2", "http://10.0.0.1"], /always mean/],
  [["check", "--allow-port", "https", "http://10.0.0.1"], /--allow-port: .*1 to 65535/],
  [["check", "--jsonl", "http://8.8.8.8"], /standard input/],
  [["fetch"], /missing required argument/],
])("exit 2 for %j", async (args, message) => {
  const { status, stdout, stderr } = await samehost(args);
  expect([status, stdout]).toEqual([2, ""]);
  expect(stderr).toMatch(message);
  expect(stderr).not.toContain("SECRET");
});

test.runIf(available("script", "script"))("check shows progress on a terminal while it takes long", async () => {
  const command = `(echo http://10.0.0.1/; sleep 4) | "${process.execPath}" "${CLI}" check > /dev/null`;
  const { stdout } = await runProgram("script", ["-qec", command, "/dev/null"], { env: { TERM: "xterm" } });
  expect(stdout).toContain("\x1b[K1 checked, 1 refused");
});

test.runIf(available("namespaces", "unshare", ["-Urmn", "true"]))(
  "a hung lookup holds up no other reply of --jsonl",
  async () => {
    const withDns = `import { startDnsServer } from "${new URL("../support/dns-server.js", import.meta.url)}";
    await startDnsServer({ "quick.test": "127.0.0.2" });`;
    const node = [process.execPath, "--import", `data:text/javascript,${encodeURIComponent(withDns)}`];
    const { folder, args } = withOwnNames({ hosts: "", dns: true }, ...node);
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const input = ["hung", "quick"].map((id) => JSON.stringify({ id, url: `http://${id}.test/` })).join("\n");
    const { stdout } = await samehost(["check", "--jsonl"], {
      through: ["unshare", ...args],
      input,
      env: { NODE_OPTIONS: "" },
    });
    expect(stdout.trim().split("\n").map(JSON.parse)).toMatchObject([
      { id: "quick", code: "private-address" },
      { id: "hung", code: "dns-timeout" },
    ]);
  },
);
