// The real parsers only parse, in a network namespace that the runner makes for itself.
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { UNSHARE_FLAGS } from "../../differential/namespace.js";
import { PYTHON } from "../../differential/parsers.js";
import { GUARD_PROPERTIES } from "../../differential/properties.js";
import { CHROMIUM } from "../../differential/readers/chromium.js";
import { spellings } from "../../differential/spellings.js";
import { runProgram } from "../support/cli.js";
import { available } from "../support/programs.js";

const MINUTES = { timeout: 600_000 };
const hasNamespaces = available("network namespaces", "unshare", [...UNSHARE_FLAGS, "true"]);
const hasParsers = [
  available("Chromium", CHROMIUM),
  available("Go", "go", ["version"]),
  available("a JDK", "javac"),
  available("urllib3, httpx and libcurl", PYTHON, ["-c", "import urllib3, httpx, ctypes; ctypes.CDLL('libcurl.so.4')"]),
].every(Boolean);

function run(script, ...args) {
  return runProgram(process.execPath, [
    fileURLToPath(new URL(`../../differential/${script}`, import.meta.url)),
    ...args,
  ]);
}

function countsOf(report, failure) {
  const [, failed, tried] = new RegExp(`^(\\d+) of (\\d+): ${failure}`, "m").exec(report);
  return { failed: Number(failed), tried: Number(tried) };
}

test("a seed decides the spellings, and none comes twice", () => {
  const first = [...spellings(1, 2000)];
  expect(new Set(first).size).toBe(2000);
  expect([...spellings(1, 2000)]).toEqual(first);
  expect([...spellings(2, 2000)]).not.toEqual(first);
});

describe.skipIf(!hasNamespaces || !hasParsers)("against the real parsers", () => {
  test("every property holds, each on a good share of the spellings", MINUTES, async () => {
    const { status, stdout, stderr } = await run("run.js", "--count", "20000", "--seed", "1");
    expect(status, stdout + stderr).toBe(0);
    expect(countsOf(stdout, "accepted, but a parser reads another").tried).toBeGreaterThan(2000);
    expect(countsOf(stdout, "read as metadata").tried).toBeGreaterThan(2000);
  });

  test("a guard that trusts one parser breaks every property", MINUTES, async () => {
    const { status, stdout, stderr } = await run("run.js", "--count", "4000", "--guard", "weak");
    expect(status, stderr).toBe(1);
    for (const { failure } of GUARD_PROPERTIES) expect(countsOf(stdout, failure).failed, failure).toBeGreaterThan(0);
  });
});

describe.skipIf(!hasNamespaces)("the runners", () => {
  test("a sample of the Unicode sweep holds", MINUTES, async () => {
    const { status, stdout, stderr } = await run("sweep.js", "--step", "29");
    expect(status, stdout + stderr).toBe(0);
    expect(countsOf(stdout, "accepted").tried).toBeGreaterThan(20_000);
  });

  test.each([
    ["--count", "0"],
    ["--seed", "x"],
    ["--guard", "none"],
  ])("%s %s is bad usage", async (...args) => {
    expect(await run("run.js", ...args)).toMatchObject({ status: 2, stdout: "" });
  });
});
