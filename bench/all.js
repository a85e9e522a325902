// Usage: npm run bench -- [FILE], where FILE has a URL on each line. The proxy's long benchmarks are run on their own.
import { spawnSync } from "node:child_process";
import { cpus } from "node:os";
import { fileURLToPath } from "node:url";

console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0]?.model}`);
for (const [name, ...args] of [
  ["checks", ...process.argv.slice(2)],
  ["clients"],
  ["rules"],
  ["socket"],
  ["scaling"],
  ["resolver"],
  ["scan"],
  ["hook", "40", "--dns"],
]) {
  console.log(`\n${name}`);
  const script = fileURLToPath(new URL(`${name}.js`, import.meta.url));
  if (spawnSync(process.execPath, ["--expose-gc", script, ...args], { stdio: "inherit" }).status !== 0)
    process.exitCode = 1;
}
