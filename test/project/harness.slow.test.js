import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { runProgram, tempFile } from "../support/cli.js";
import { available } from "../support/programs.js";

// Each attempt runs in a namespace with no interface up, and aims at the unspecified address or a reserved name, so
// nothing could leave even if the set-up file failed to stop it.
describe.runIf(available("user namespaces", "unshare", ["-Urn", "true"]))("the test set-up file", () => {
  async function attempt(code) {
    const log = tempFile("escapes", "");
    const program = `process.on("uncaughtException", () => {}); ${code}; setTimeout(process.exit, 300)`;
    await runProgram("unshare", ["-Urn", process.execPath, "-e", program], { env: { TEST_ESCAPE_LOG: log } });
    return readFileSync(log, "utf8");
  }

  test.each([
    ["net.connect(9, '0.0.0.0')", "TCP to 0.0.0.0"],
    [
      "net.connect({ port: 9, host: 'x', autoSelectFamily: false, lookup: (_, __, done) => done(null, '::', 6) })",
      "TCP to ::",
    ],
    ["fetch('http://0.0.0.0:99/')", "TCP to 0.0.0.0"],
    ["dgram.createSocket('udp4').send('x', 9, '0.0.0.0')", "UDP to 0.0.0.0"],
    ["net.connect(9, 'a.invalid')", "DNS lookup of a.invalid"],
    ["dns.promises.lookup('a.invalid')", "DNS lookup of a.invalid"],
    ["new dns.Resolver().resolve4('a.invalid', () => {})", "DNS query for a.invalid"],
    [
      "import('./dist/gate/dns/lookup-helper.js').then((it) => it.lookupInHelper('a.invalid', 9000))",
      "DNS lookup in a helper process",
    ],
  ])("stops %s", async (code, record) => {
    expect(await attempt(code)).toContain(record);
  });

  test("lets loopback be", async () => {
    expect(await attempt("net.connect(9, '127.0.0.2')")).toBe("");
  });
});
