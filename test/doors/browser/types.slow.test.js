import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const root = fileURLToPath(new URL("../../..", import.meta.url));
const FLAGS = "--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node --listFiles".split(" ");

test.each([
  ["playwright", "puppeteer"],
  ["puppeteer", "playwright"],
])("the built types are %s's own, and load nothing of %s", { timeout: 90_000 }, (driver, other) => {
  const args = ["node_modules/.bin/tsc", ...FLAGS, `test/doors/browser/types/${driver}.ts`];
  const { status, stdout } = spawnSync(process.execPath, args, { cwd: root, encoding: "utf8" });
  expect(stdout.split("\n").filter((line) => line.includes("error TS"))).toEqual([]);
  expect(status).toBe(0);
  expect(stdout).toContain(`node_modules/${driver}-core/`);
  expect(stdout).not.toContain(`node_modules/${other}-core/`);
});
