import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmdirSync, rmSync } from "node:fs";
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

/** A developer's own Docker is none of these tests' business. */
const withoutEngineNotice = (result) => ({ ...result, stderr: result.stderr.replace(/^.*add --hide-sockets\n/m, "") });

export const run = (command, { flags = [], ...options } = {}) =>
  samehost(["run", ...POLICY, ...flags, "--", ...command], options).then(withoutEngineNotice);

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
  const childrenOf = (thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").match(/\d+/g) ?? [];
  const children = readdirSync(`/proc/${pid}/task`).flatMap(childrenOf);
  return children.flatMap((child) => [Number(child), ...descendantsOf(child)]);
}

export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), "samehost-run-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const ORDINARY = { uid: 4321, gid: 4322 };

export const PACKAGE = fileURLToPath(new URL("../../../", import.meta.url));

export const AS_ORDINARY = ["setpriv", `--reuid=${ORDINARY.uid}`, `--regid=${ORDINARY.gid}`, "--clear-groups"];

export const canChangeUser =
  canIsolate && available("root", AS_ORDINARY[0], [...AS_ORDINARY.slice(1), "unshare", "--user", "--net", "true"]);

/** Gives a `run` for an ordinary user. The package is mounted elsewhere for it, since it may lie in root's home. */
export function useOrdinaryUser() {
  let folder;
  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), "samehost-package-"));
  });
  afterAll(() => rmdirSync(folder));
  return (command, { flags = [] } = {}) => {
    const cli = [process.execPath, join(folder, "dist/cli/bin.cjs"), "run", ...POLICY, ...flags, "--", ...command];
    const script = 'mount --bind "$1" "$2" && cd "$2" && shift 2 && exec "$@"';
    const guard = `NODE_OPTIONS=--require ${join(folder, "test/setup/loopback-only.cjs")}`;
    return runProgram("unshare", ["--mount", ...sh(script, PACKAGE, folder, ...AS_ORDINARY, "env", guard, ...cli)], {
      env: { HOME: folder, NODE_EXTRA_CA_CERTS: undefined, PATH: "/usr/bin:/bin" },
    }).then(withoutEngineNotice);
  };
}
