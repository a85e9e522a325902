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

test("each entry is one line, whatever its strings hold, and flush waits for them all", async () => {
  const stream = new PassThrough({ encoding: "utf8" });
  const log = new JsonLog(stream);
  const messages = ['},"\n",{', '},"\\n",{', "},", "\n", "$&", ""];
  for (const message of messages) log.write({ message });
  await log.flush();
  const lines = stream.read().split("\n");
  expect(lines.pop()).toBe("");
  expect(lines.map((line) => JSON.parse(line))).toEqual(
    messages.map((message) => ({ time: expect.any(String), message })),
  );
});
