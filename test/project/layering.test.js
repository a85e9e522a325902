import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { runProgram, tempFile } from "../support/cli.js";

test("importing the package and checking a URL loads no third-party code", async () => {
  // A copy with no node_modules above it fails on any such import.
  const folder = dirname(tempFile("package.json", '{"type":"module"}'));
  await runProgram("cp", ["-r", "dist", folder]);
  const run = (code) =>
    runProgram(process.execPath, ["-e", `const it = require("./dist/index.js"); ${code}`], { cwd: folder });
  const check = `it.checkUrl("https://ü.example", { resolver: async () => ["8.8.8.8"] }).then(({ ok }) => console.log(ok))`;
  expect((await run(check)).stdout).toBe("true\n");
  expect((await run("it.createGuard().dispatcher")).stderr).toContain("Cannot find module 'undici'");
});

test("the linter holds the layering", async () => {
  const forbidden = {
    "address/a.ts": 'export { x } from "../url/text.js";',
    "url/a.ts": 'export { readFile } from "node:fs";',
    "policy/a.ts": 'export { dial } from "../net/dial.js";',
    "net/a.ts": 'export { x } from "../http/fetch.js";',
    "http/a.ts": 'export { connect } from "node:net";',
    "proxy/a.ts": 'export { lookup } from "node:dns/promises";',
    "reader/a.ts": 'export const page = fetch("");',
    "mcp/a.ts": 'export { fetch } from "undici";',
    "hook/a.ts": 'export { EXIT } from "../cli/exit.js";',
  };
  const allowed = {
    "net/b.ts": 'export { connect } from "node:net";',
    "policy/b.ts": 'export { x } from "../url/text.js";',
  };
  const folder = dirname(tempFile("biome.json", ""));
  copyFileSync("biome.json", join(folder, "biome.json"));
  for (const [path, code] of Object.entries({ ...forbidden, ...allowed })) {
    mkdirSync(dirname(join(folder, "src", path)), { recursive: true });
    writeFileSync(join(folder, "src", path), code);
  }
  const { stdout } = await runProgram(
    resolve("node_modules/.bin/biome"),
    ["lint", "--vcs-enabled=false", "--reporter=github", "src"],
    {
      cwd: folder,
    },
  );
  const flagged = [...stdout.matchAll(/noRestricted\w+,file=[^,]*src\/([^,]+)/g)].map(([, path]) => path);
  expect(flagged.sort()).toEqual(Object.keys(forbidden).sort());
});
