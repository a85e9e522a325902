import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { runProgram, tempFile } from "../support/cli.js";

const PROGRAM = `
import { get } from "node:https";
import { request } from "undici";
import { checkUrl, createGuard, safeFetch } from "samehost";

const guard = createGuard({ allowPrivate: ["localhost"], onDecision: ({ host }) => host });
const dropIns: (typeof fetch)[] = [safeFetch, guard.fetch];
await request("", { dispatcher: guard.dispatcher });
get("", { agent: guard.httpsAgent });
const verdict = await checkUrl("");
const told: string = verdict.ok ? verdict.url : verdict.code;
// @ts-expect-error
verdict.url;
`;

test.each([
  ["es2023", 'await fetch("", { dispatcher: guard.dispatcher });'],
  ["es2023,dom", ""],
])("a user's program compiles with the libraries %s", async (lib, more) => {
  const file = tempFile("program.mts", PROGRAM + more);
  const cwd = dirname(file);
  mkdirSync(join(cwd, "node_modules"));
  for (const [name, path] of Object.entries({
    samehost: ".",
    undici: "node_modules/undici",
    "@types": "node_modules/@types",
  })) {
    symlinkSync(resolve(path), join(cwd, "node_modules", name));
  }
  const flags = `--noEmit --strict --skipLibCheck --module nodenext --types node --lib ${lib}`.split(" ");
  expect(await runProgram(resolve("node_modules/.bin/tsc"), [...flags, file], { cwd })).toMatchObject({
    status: 0,
    stdout: "",
  });
});
