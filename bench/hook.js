// The time of one `samehost hook` call against a bare `node -e 0`. Usage: node bench/hook.js [rounds] [--dns]
// --dns adds a call that asks the system for this machine's own name. Only that one uses a resolver.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const TARGET = 2;
const rounds = Number(process.argv.slice(2).find((argument) => /^\d+$/.test(argument)) ?? 40);
const cli = fileURLToPath(new URL("../dist/cli/bin.cjs", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "samehost-bench-"));
writeFileSync(join(folder, "policy.json"), '{ "deny": ["evil.example"] }');
writeFileSync(join(folder, "policy.yaml"), "deny: [evil.example]\n");

const call = (name, tool, input, { flags = [], status = 0, hasTarget = true } = {}) => ({
  name,
  args: [cli, "hook", ...flags],
  input: JSON.stringify({ hook_event_name: "PreToolUse", tool_name: tool, tool_input: input }),
  status,
  hasTarget,
});

const config = (file) => ["--config", join(folder, file)];
const cases = [
  { name: "node -e 0", args: ["-e", "0"], input: "", status: 0 },
  call("shell", "Bash", { command: "git status && npm test" }),
  call("shell, a mention", "Bash", { command: "grep -rn http://a.example/ src | head" }),
  call("shell with curl", "Bash", { command: `curl -s -d '{"path":"/a"}' localhost:3000/api | jq .` }),
  call("Python", "browser_exec", { code: 'goto("https://a.example/")' }),
  call("JavaScript", "browser_console", { expression: 'fetch("https://a.example/")' }),
  call("file write, 50 kB", "Write", { file_path: "a.js", content: "fetch(url);\n".repeat(4200) }),
  call("URL, --resolve", "WebFetch", { url: "https://a.example/" }, { flags: ["--resolve", "a.example=1.1.1.1"] }),
  call("URL, refused", "WebFetch", { url: "http://127.0.0.1/" }, { status: 2 }),
  call("shell, JSON config", "Bash", { command: "ls" }, { flags: config("policy.json") }),
  call("shell, YAML config", "Bash", { command: "ls" }, { flags: config("policy.yaml"), hasTarget: false }),
];
if (process.argv.includes("--dns")) {
  const url = `http://${hostname()}/`;
  cases.push(call("URL, system lookup", "WebFetch", { url }, { flags: ["--floor"], hasTarget: false }));
}

// A variable such as NODE_EXTRA_CA_CERTS slows every start of Node, which would flatter the ratio.
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(?:NODE|SAMEHOST)_/.test(name)));
const times = cases.map(() => []);
for (let round = 0; round < rounds; round++) {
  for (const [index, { args, input, status }] of cases.entries()) {
    const started = performance.now();
    const result = spawnSync(process.execPath, args, { input, env, encoding: "utf8" });
    times[index].push(performance.now() - started);
    assert.equal(result.status, status, result.stderr);
  }
}
rmSync(folder, { recursive: true });

const medians = times.map((list) => list.sort((a, b) => a - b)[list.length >> 1]);
console.log(`Node ${process.version}, medians of ${rounds} interleaved rounds. The target is ${TARGET}x.`);
for (const [index, { name, hasTarget }] of cases.entries()) {
  const ratio = medians[index] / medians[0];
  const note = ratio <= TARGET ? "" : hasTarget ? "  over the target" : "  over the target, as documented";
  console.log(`${name.padEnd(20)} ${medians[index].toFixed(1).padStart(6)} ms  ${ratio.toFixed(2)}x${note}`);
  if (hasTarget && ratio > TARGET) process.exitCode = 1;
}
