import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Slots } from "../../../src/tools/reader/slots.js";

test("no more tasks run than there are slots, and neither a failure nor an abort loses one", async () => {
  const slots = new Slots(2);
  const running = new Map();
  const start = (name, { signal } = new AbortController()) =>
    slots
      .run(() => new Promise((resolve, reject) => running.set(name, { resolve, reject })), signal)
      .catch((why) => why);
  const impatient = new AbortController();
  const results = [start("a"), start("b"), start("c", impatient), start("d"), start("e")];
  await turn();
  expect([...running.keys()]).toEqual(["a", "b"]);

  impatient.abort("left");
  running.get("a").reject("failed");
  await turn();
  expect([...running.keys()]).toEqual(["a", "b", "d"]);

  running.get("b").resolve("b");
  await turn();
  for (const name of ["d", "e"]) running.get(name).resolve(name);
  expect(await Promise.all(results)).toEqual(["failed", "b", "left", "d", "e"]);

  for (const name of ["f", "g", "h"]) start(name);
  await turn();
  expect([...running.keys()].slice(4)).toEqual(["f", "g"]);
});
