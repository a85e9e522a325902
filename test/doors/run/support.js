import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { CLI, runProgram, samehost } from "../../support/cli.js";
import { available } from "../../support/programs.js";
import { ALLOWED, FORBIDDEN } from "../../support/servers.js";

export const canIsolate = available("user namespaces", "unshare", ["--user", "--net", "--keep-caps", "true"]);

export const POLICY = [
  ...["--allow-private", ALLOWED],
  ...["--resolve", `allowed.test=${ALLOWED}`, "--resolve", `forbidden.test=${FORBIDDEN}`],
];

/** Each way of running that this machine allows, with its flags. */
export const MODES = [...(canIsolate ? [["isolated", []]] : []), ["with --no-isolate", ["--no-isolate"]]];

export const run = (command, { flags = [], ...options } = {}) =>
  samehost(["run", ...POLICY, ...flags, "--", ...command], options);

export const sh = (script, ...args) => ["sh", "-c", script, "sh", ...args];

export const eventually = (read) => expect.poll(read, { timeout: 20_000, interval: 25 });

/** Starts samehost as the leader of a new process group, and collects what it prints. */
export function start(command, flags = []) {
  const child = spawn(process.execPath, [CLI, "run", ...POLICY, ...flags, "--", ...command], { detached: true });
  const job = { child, stdout: "", ended: once(child, "exit") };
  child.stdout.setEncoding("utf8").on("data", (text) => {
    job.stdout += text;
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  return job;
}

/** The state letter in /proc, or undefined for a process that has ended. */
export function stateOf(pid) {
  try {
    return /\) ([^Z]) [^)]*$/.exec(readFileSync(`/proc/${pid}/stat`, "utf8"))?.[1];
  } catch {
    return undefined;
  }
}

export function descendantsOf(pid) {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
  return children.flatMap((child) => [Number(child), ...descendantsOf(child)]);
}

export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), "samehost-run-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const ORDINARY = { uid: 4321, gid: 4322 };

/** Gives a `run` for an ordinary user, from a copy of the package, since this one may lie in root's home. */
export function useOrdinaryUser() {
  let folder;
  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), "samehost-copy-"));
    chmodSync(folder, 0o755);
    const root = fileURLToPath(new URL("../../../", import.meta.url));
    for (const part of ["package.json", "dist", "node_modules/commander", "node_modules/undici"]) {
      cpSync(join(root, part), join(folder, part), { recursive: true });
    }
    cpSync(join(root, "test/setup/loopback-only.cjs"), join(folder, "loopback-only.cjs"));
  });
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return (command, { flags = [] } = {}) =>
    runProgram(process.execPath, [join(folder, "dist/cli/main.js"), "run", ...POLICY, ...flags, "--", ...command], {
      ...ORDINARY,
      cwd: folder,
      env: {
        HOME: folder,
        NODE_EXTRA_CA_CERTS: undefined,
        PATH: "/usr/bin:/bin",
        NODE_OPTIONS: `--require ${join(folder, "loopback-only.cjs")}`,
      },
    });
}
