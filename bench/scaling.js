// Ten times the input must take at most twelve times the time and memory. Nothing is resolved or dialled.
// Run with --expose-gc.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { createGuard } from "../dist/index.js";
import { compare, report } from "./measure.js";

const TARGET = { atMost: 12 };
const resolver = async () => ["93.184.215.14"];
const guard = createGuard({ resolver, deny: ["denied.example"] });

/** The bytes that `make`'s result holds on to. */
function retained(make) {
  const used = () => {
    globalThis.gc();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    return heapUsed + arrayBuffers;
  };
  const before = used();
  const kept = make();
  const bytes = used() - before;
  return kept && bytes;
}

/** Runs a program, and gives its peak resident memory. */
function peakMemory(args, input) {
  const probe =
    "data:text/javascript,import{writeSync}from'node:fs';process.on('exit',()=>writeSync(2,''+process.resourceUsage().maxRSS))";
  return Number(
    spawnSync(process.execPath, ["--import", probe, ...args], { input, stdio: ["pipe", "ignore", "pipe"] }).stderr,
  );
}

const SHAPES = {
  "a path": ["http://a.example/", "a/../ü "],
  labels: ["http://", "a."],
  "international labels": ["http://", "ü中."],
  "combining marks": ["http://a", "\u0301\u0316"],
  escapes: ["http://", "%2531"],
  digits: ["http://", "0"],
  colons: ["http://[", "0:"],
  userinfo: ["http://", "a@"],
  "inner spaces": ["http://a", " "],
  wrappers: ["", "url:"],
};
const urlRatios = [];
for (const [shape, [start, filler]] of Object.entries(SHAPES)) {
  const checks = (length) => {
    const url = JSON.parse(JSON.stringify(`${start.padEnd(length, filler)}x`));
    return async () => {
      for (let count = 0; count < 5; count++) await Promise.all([guard.check(url), guard.isAlwaysBlockedUrl(url)]);
    };
  };
  urlRatios.push({ shape, ...(await compare(checks(60_000), checks(6000), 11)) });
}
const [worst] = urlRatios.toSorted((a, b) => b.ratio - a.ratio);
report(
  "a URL of 60,000 characters against 6,000, in time",
  worst.ratio,
  TARGET,
  `worst of ${urlRatios.length} shapes: ${worst.shape}`,
);

const index = fileURLToPath(new URL("../dist/index.js", import.meta.url));
const CHECK_ALL = `const guard = require(process.argv[1]).createGuard({ resolver: async () => [] });
for (const url of JSON.parse(fs.readFileSync(0))) Promise.all([guard.check(url), guard.isAlwaysBlockedUrl(url)]);`;
const urlPeak = (length) =>
  peakMemory(
    ["-e", CHECK_ALL, index],
    JSON.stringify(Object.values(SHAPES).map(([start, filler]) => start.padEnd(length, filler))),
  );
report("the same, in the process's peak memory", urlPeak(60_000) / urlPeak(6000), TARGET);

const rules = (count) =>
  Array.from({ length: count }, (_, n) =>
    n % 2 ? `host${n}.example` : `2600:${(n >> 16).toString(16)}:${(n & 0xffff).toString(16)}::/48`,
  );
const [many, few] = [rules(100_000), rules(10_000)].map((deny) => () => createGuard({ deny }));
report("100,000 rules against 10,000, in time to load", (await compare(many, few, 11)).ratio, TARGET);
report("the same, in memory kept", retained(many) / retained(few), TARGET);

const cli = fileURLToPath(new URL("../dist/cli/bin.cjs", import.meta.url));
const [long, short] = [200_000, 20_000].map((lines) => {
  const input = "https://a.example/some/path\nhttp://10.0.0.1/\n".repeat(lines / 2);
  return () => peakMemory([cli, "check", "--json", "--resolve=a.example=93.184.215.14"], input);
});
report("a list of 200,000 URLs against 20,000, in time", (await compare(long, short, 3)).ratio, TARGET);
report("the same, in the process's peak memory", long() / short(), TARGET);
