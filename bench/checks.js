// precheck against `new URL()`, and address classification against ipaddr.js. Nothing is resolved or dialled.
// Usage: node bench/checks.js [FILE], where FILE has a URL on each line.
import { readFileSync } from "node:fs";
import ipaddr from "ipaddr.js";
import { parseIp } from "../dist/core/address/ip.js";
import { isPublic } from "../dist/core/address/special.js";
import { createGuard } from "../dist/index.js";
import { compare, report } from "./measure.js";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const scatter = (index) => Math.imul(index + 1, 0x9e3779b1) >>> 0;
const ipv4 = (index) => [24, 16, 8, 0].map((shift) => (scatter(index) >>> shift) & 255).join(".");
const hex = (index) => (scatter(index) >>> 16).toString(16);
// A string that is a slice or a concatenation would time V8's flattening.
const flat = (texts) => JSON.parse(JSON.stringify(texts));

function countWhere(items, test) {
  return () => {
    let count = 0;
    for (const item of items) if (test(item)) count++;
    if (count === 0) throw new Error("Nothing passed, so the wrong path was timed.");
  };
}

const file = process.argv[2];
if (!file) console.log("No URL list was given, so made-up URLs are used.");
const lines = file
  ? readFileSync(file, "utf8").trim().split(/\r?\n/)
  : times(50_000, (index) => `https://www.site${hex(index)}.example/articles/${index}/index.html`);
// A throw would make the baseline look slow.
const urls = flat(lines.filter((url) => URL.canParse(url)));
const parse = countWhere(urls, (url) => new URL(url));

const ruleKinds = [(index) => `host${index}.example`, (index) => `*.zone${index}.test`, (index) => `${ipv4(index)}/32`];
const rules = times(100_000, (index) => ruleKinds[index % 3](index));
for (const [what, options, atMost] of [
  ["precheck against new URL(), in time", {}, 0.8],
  ["the same with 100,000 deny rules", { deny: rules }, 2],
]) {
  const { precheck } = createGuard(options);
  const { ratio, oursMs } = await compare(
    countWhere(urls, (url) => precheck(url) === undefined),
    parse,
  );
  report(what, ratio, { atMost }, `${((oursMs * 1e6) / urls.length).toFixed(0)} ns each, ${urls.length} URLs`);
}

for (const [family, make] of [
  ["IPv4", ipv4],
  ["IPv6", (index) => `${index % 4 ? "2606" : "fd12"}:${hex(index)}:${hex(index + 1)}::${hex(index + 2)}`],
]) {
  const addresses = flat(times(20_000, make));
  const ours = countWhere(addresses, (text) => isPublic(parseIp(text)));
  const { ratio } = await compare(
    ours,
    countWhere(addresses, (text) => ipaddr.parse(text).range() === "unicast"),
  );
  report(`parsing and classifying ${family} against ipaddr.js, in speed`, 1 / ratio, { atLeast: 5 });
}
