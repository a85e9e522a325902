import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, vi } from "vitest";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

/** Waits until nothing holds the target of a `WeakRef`. */
export const collected = (reference) =>
  vi.waitFor(
    () => {
      collect();
      expect(reference.deref() === undefined, "it was collected").toBe(true);
    },
    { timeout: 10_000, interval: 100 },
  );
