// One Node's part of the sweep: it holds what the check accepts to its own `new URL`, and digests every verdict.
import { createHash } from "node:crypto";
import { readTarget } from "../dist/core/url/target.js";
import { sweepHosts } from "./sweep-hosts.js";
import { Tally } from "./tally.js";

const hostOf = (text) => URL.parse(`http://${text}/`)?.hostname.replace(/\.$/, "");

const digest = createHash("sha256");
const tally = new Tally("accepted, but `new URL` reads another host from the input, or not that host from verdict.url");
let hosts = 0;
for (const host of sweepHosts(Number(process.argv[2]))) {
  hosts++;
  const target = readTarget(`http://${host}/`);
  digest.update(`${target.host ?? target}\n`);
  if (typeof target === "string") continue;
  const readings = [hostOf(host), hostOf(target.host)];
  // A parser that refuses the input dials nothing. Node 26 does so with some names that mix directions, such as 1.\u05d0.
  const holds = (readings[0] ?? target.host) === target.host && readings[1] === target.host;
  tally.add(holds, host, () => `${target.host}: ${readings.map((reading) => reading ?? "nothing").join(", ")}`);
}
const { node } = process.versions;
console.log(JSON.stringify({ node, hosts, digest: digest.digest("hex"), passed: tally.passed, tally: `${tally}` }));
