// Installs the package as users do, from a tarball and from a git URL, and uses it. This needs the npm registry.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const MAX_PACKAGES = 30;
const AMBIGUOUS = "http://127.0.0.1:8080\\@127.0.0.2";
const root = fileURLToPath(new URL("..", import.meta.url));
const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const subpaths = Object.keys(manifest.exports).filter((path) => !path.endsWith(".json"));
const scratch = mkdtempSync(join(tmpdir(), "samehost-package-"));
const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" }).trim();

function expectRefusal(cwd, command, ...args) {
  const { status, stdout } = spawnSync(command, [...args, "check", AMBIGUOUS], { cwd, encoding: "utf8" });
  assert.match(stdout, /backslash-in-authority/);
  assert.equal(status, 1);
}

function checkInstall(name, source) {
  const project = join(scratch, name);
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), "{}");
  run(project, "npm", "install", source);

  const installed = Object.entries(JSON.parse(readFileSync(join(project, "package-lock.json"), "utf8")).packages);
  const others = installed.filter(([path]) => path !== "" && path !== "node_modules/samehost");
  assert.ok(others.length <= MAX_PACKAGES, `${others.length} packages were installed`);
  assert.deepEqual(
    others.filter(([, { hasInstallScript }]) => hasInstallScript),
    [],
  );

  for (const load of ["require", "await import"]) {
    const program = `(async () => {
      for (const path of ${JSON.stringify(subpaths)}) ${load}("samehost" + path.slice(1));
      console.log((await (${load}("samehost")).checkUrl(process.argv[1])).code);
    })()`;
    assert.equal(run(project, process.execPath, "-e", program, AMBIGUOUS), "backslash-in-authority");
  }
  expectRefusal(project, join(project, "node_modules", ".bin", "samehost"));
  console.log(`From a ${name}: import, require and the command work, with ${others.length} other packages.`);
}

try {
  run(root, "npm", "pack", "--pack-destination", scratch);
  checkInstall("tarball", join(scratch, `samehost-${manifest.version}.tgz`));
  checkInstall("git URL", `git+${pathToFileURL(root)}`);
  run(scratch, "git", "clone", root, "clone");
  expectRefusal(join(scratch, "clone"), "npm", "start", "--");
  console.log("In a fresh clone: npm start works.");
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
