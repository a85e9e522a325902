import { expect, test } from "vitest";
import { samehost } from "../../support/cli.js";

test.each([[[]], [["--floor"]]])("samehost scan %j holds a bare metadata name", async (flags) => {
  const { status, stdout } = await samehost(["scan", ...flags, "-"], { input: "curl http://instance-data/" });
  expect([status, stdout]).toEqual([1, expect.stringContaining(":1:6: refused (metadata)")]);
});
