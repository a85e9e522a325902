import { execFile } from "node:child_process";
import { rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { withOwnNames } from "./own-names.js";

const SCENARIOS = fileURLToPath(new URL("../gate/dns/resolver-scenarios.js", import.meta.url));

const CROWD = Array.from({ length: 700 }, (_, index) => `127.0.0.6 crowd${index}.test`);
const HOSTS = ["127.0.0.5 in-hosts-file.test", ...CROWD].join("\n");

export async function runResolverScenario(name) {
  const { folder, args } = withOwnNames({ hosts: HOSTS, dns: true }, process.execPath, SCENARIOS, name);
  // The namespace holds this process to loopback, in place of the set-up file, which forbids every lookup.
  const env = { ...process.env, NODE_OPTIONS: "" };
  const [stdout, stderr] = await new Promise((resolve) =>
    execFile("unshare", args, { env }, (_, ...output) => resolve(output)),
  );
  rmSync(folder, { recursive: true });
  if (stdout === "") throw new Error(stderr);
  return JSON.parse(stdout);
}
