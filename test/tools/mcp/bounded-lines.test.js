import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { boundedLines, MAX_MESSAGE_BYTES } from "../../../src/cli/commands/mcp/bounded-lines.js";

async function split(chunks) {
  const ids = [];
  const lines = await Readable.from(chunks)
    .pipe(boundedLines((id) => ids.push(id)))
    .toArray();
  return { ids, lines: lines.map(String) };
}

const params = { id: "inner", text: "x".repeat(MAX_MESSAGE_BYTES), last: { id: 9 } };

test.each([
  ["before its params", { jsonrpc: "2.0", method: "m", id: 7, params }, 7],
  ["after its params", { method: "m", params, id: 'a"b', jsonrpc: "2.0" }, 'a"b'],
  ["missing", { method: "m", params }, null],
])("an oversized message whose id is %s is dropped alone", async (_, message, id) => {
  const text = JSON.stringify(message);
  const chunks = ["a\nb", `c\n${text.slice(0, 5)}`, text.slice(5, -3), `${text.slice(-3)}\r\nd\n`];
  expect(await split(chunks)).toEqual({ ids: [id], lines: ["a\n", "bc\n", "d\n"] });
});
