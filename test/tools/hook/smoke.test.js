import { expect, test } from "vitest";
import { hook, METADATA, PASS } from "./support.js";

test("samehost hook passes a mention and blocks a fetch", async () => {
  const call = (command) => hook({ tool_name: "Bash", tool_input: { command } });
  expect(await call(`grep ${METADATA} log`)).toEqual(PASS);
  expect(await call(`curl ${METADATA}`)).toMatchObject({ status: 2, stderr: expect.stringContaining("(metadata)") });
});
