import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { runProgram, samehost, tempFile } from "../../support/cli.js";
import { available } from "../../support/programs.js";

const UNIT = readFileSync(new URL("../../../contrib/samehost-proxy.service", import.meta.url), "utf8");

/** systemd-analyze wants the command to exist. */
const unitFile = (text) => tempFile("samehost-proxy.service", text.replaceAll("/usr/local/bin/samehost", "/bin/true"));

describe.runIf(available("systemd-analyze", "systemd-analyze"))("the systemd unit", () => {
  test("passes systemd-analyze verify, which a misspelt one does not", async () => {
    const verify = (text) => runProgram("systemd-analyze", ["verify", "--recursive-errors=no", unitFile(text)]);
    expect(await verify(UNIT)).toMatchObject({ status: 0, stderr: expect.not.stringContaining("samehost-proxy") });
    expect((await verify(UNIT.replace("ProtectHome", "ProtectHouse"))).stderr).toContain("ProtectHouse");
  });

  test("has an exposure below 2 of 10, which one without its sandbox does not", async () => {
    const rate = (text) =>
      runProgram("systemd-analyze", ["security", "--offline=true", "--threshold=20", unitFile(text)]);
    expect((await rate(UNIT)).status).toBe(0);
    expect((await rate(UNIT.slice(0, UNIT.indexOf("CapabilityBoundingSet")))).status).toBe(1);
  });
});

test("the unit's check runs as it is written", async () => {
  const args = /^ExecReload=\S+samehost (.*)$/m.exec(UNIT)[1].split(" ");
  const config = tempFile("proxy.yaml", "{}");
  expect((await samehost(args.map((word) => (word.startsWith("/etc/") ? config : word)))).status).toBe(0);
});
