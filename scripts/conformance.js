// Holds the checks to recorded parser readings and to a list of real URLs. Nothing is resolved or dialled.
// Usage: node scripts/conformance.js FOLDER. See docs/figures.md for the files that it expects there.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createGuard } from "../dist/index.js";
import { isMetadataHost, sameEndpoint, splitReading } from "./oracle.js";

const folder = process.argv[2];
if (!folder) {
  console.error("Usage: node scripts/conformance.js FOLDER");
  process.exit(2);
}

const linesOf = (name) =>
  readFileSync(join(folder, name), "utf8")
    .replace(/^\ufeff/, "")
    .split(/\r?\n/)
    .filter(Boolean);
const resolver = async () => ["93.184.215.14"];
// With private hosts allowed, more URLs are accepted and so more are held to their readings.
const open = createGuard({ resolver, allowPrivate: true });
const strict = createGuard({ resolver });

const misread = { what: "accepted URLs that a parser reads as another host or port", of: 0, found: [] };
const missed = { what: "URLs that a parser reads as metadata and the floor passes", of: 0, found: [] };
const refused = { what: "well-formed ordinary URLs refused", of: 0, found: [] };

// The check judges a URL without the whitespace at its ends. PHP, given the untrimmed text, turns each such control
// character into an underscore. That is one more reason to hand on `verdict.url`.
let setAside = 0;
function isOfStrippedWhitespace(url, reading, verdict) {
  const stripped = /[\t-\r]*$/.exec(url)[0];
  return sameEndpoint(reading, { ...verdict, host: verdict.host + "_".repeat(stripped.length) });
}

for (const line of [...linesOf("wpt-readings.jsonl"), ...linesOf("spelling-readings.jsonl")]) {
  const { url, readings } = JSON.parse(line);
  const diallable = Object.keys(readings).map(splitReading).filter(Boolean);
  const verdict = await open.check(url);
  if (verdict.ok) {
    misread.of++;
    const others = diallable.filter((reading) => !sameEndpoint(reading, verdict));
    if (!others.every((reading) => isOfStrippedWhitespace(url, reading, verdict))) misread.found.push(line);
    else if (others.length > 0) setAside++;
  }
  if (diallable.some(({ host }) => isMetadataHost(host))) {
    missed.of++;
    if (!(await open.isAlwaysBlockedUrl(url))) missed.found.push(line);
  }
}

// Well-formed: a dotted name that ends in a letter-led label, or four plain numbers, and perhaps a port.
const WELL_FORMED =
  /^https?:\/\/(?:(?:[\w-]{1,63}\.)+[a-z][a-z0-9-]*\.?|(?:(?:0|[1-9]\d*)\.){3}\d+)(?::\d*)?(?:[/?#]\P{Cc}*)?$/iu;
const ordinary = linesOf("ordinary-urls.txt");
for (const url of ordinary.filter((line) => WELL_FORMED.test(line.trim()))) {
  refused.of++;
  const verdict = await strict.check(url);
  if (!verdict.ok || (await strict.isAlwaysBlockedUrl(url))) refused.found.push(`${verdict.code ?? "floor"} ${url}`);
}

for (const { what, of, found } of [misread, missed, refused]) {
  console.log(`${found.length} of ${of}: ${what}`);
  for (const example of found.slice(0, 20)) console.log(`  ${example}`);
  if (found.length > 0 || of === 0) process.exitCode = 1;
}
console.log(`(${ordinary.length - refused.of} lines of the list are not well-formed)`);
console.log(`(${setAside} set aside: PHP reads trailing whitespace, which the check strips, as an underscore)`);
