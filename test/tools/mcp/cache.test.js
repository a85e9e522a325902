import { expect, test, vi } from "vitest";
import { Cache } from "../../../src/tools/mcp/cache.js";

const { signal } = new AbortController();
const newCache = (lifeMs = 60_000) => new Cache({ entries: 2, totalSize: 10, sizeOf: (text) => text.length, lifeMs });
const put = (cache, key, value) => cache.load(key, signal, async () => value);
const held = (cache) => ["a", "b", "c"].filter((key) => cache.get(key) !== undefined);

test("the entry used longest ago makes way", async () => {
  const cache = newCache();
  await put(cache, "a", "1");
  await put(cache, "b", "2");
  cache.get("a");
  await put(cache, "c", "3");
  expect(held(cache)).toEqual(["a", "c"]);
});

test("the total size is bounded, but the newest entry always stays", async () => {
  const cache = newCache();
  await put(cache, "a", "1");
  await put(cache, "b", "x".repeat(11));
  expect(held(cache)).toEqual(["b"]);
  await put(cache, "c", "3");
  expect(held(cache)).toEqual(["c"]);
});

test("entries expire", async () => {
  const [lasting, brief] = [newCache(), newCache(10)];
  await Promise.all([put(lasting, "a", "1"), put(brief, "a", "1")]);
  await expect.poll(() => held(brief)).toEqual([]);
  expect(held(lasting)).toEqual(["a"]);
});

test("a failure is not kept", async () => {
  const cache = newCache();
  await expect(cache.load("a", signal, () => Promise.reject("down"))).rejects.toBe("down");
  expect(await put(cache, "a", "up")).toBe("up");
});

test("a shared load goes on until its last caller leaves", async () => {
  const cache = newCache();
  const produce = vi.fn(() => new Promise(() => {}));
  const callers = [new AbortController(), new AbortController()];
  const results = callers.map((caller) => cache.load("a", caller.signal, produce).catch((why) => why));
  expect(produce).toHaveBeenCalledOnce();
  const [shared] = produce.mock.calls[0];
  callers[0].abort("first");
  expect(shared.aborted).toBe(false);
  callers[1].abort("second");
  expect(shared.aborted).toBe(true);
  expect(await Promise.all(results)).toEqual(["first", "second"]);
});
