import { once } from "node:events";
import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { JsonLog } from "../../../src/cli/commands/proxy/log.js";

test("a line of the log is ASCII, so that no reader finds a line break inside it", async () => {
  const stream = new PassThrough({ encoding: "utf8" });
  const message = "a\u2028b\x85c\u202eü";
  new JsonLog(stream).write({ message });
  const [line] = await once(stream, "data");
  expect(line).toMatch(/^[ -~]+\n$/);
  expect(JSON.parse(line).message).toBe(message);
});
