// Sweeps Unicode through the check on several versions of Node. See docs/figures.md.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { enterNamespace } from "./namespace.js";
import { createCommand, wholeNumber } from "./options.js";

enterNamespace();

const command = createCommand("differential:unicode")
  .argument("[node...]", "other Node programs to compare with this one")
  .option("--step <n>", "take only every nth code point", wholeNumber(1), 1)
  .parse();

const script = fileURLToPath(new URL("sweep-node.js", import.meta.url));
const results = [];
for (const node of [process.execPath, ...command.args]) {
  const result = JSON.parse((await promisify(execFile)(node, [script, command.opts().step])).stdout);
  console.log(`Node ${result.node}: ${result.hosts} hosts, verdicts ${result.digest.slice(0, 16)}\n${result.tally}\n`);
  results.push(result);
}
const areIdentical = results.every(({ digest }) => digest === results[0].digest);
if (results.length > 1) console.log(`The verdicts ${areIdentical ? "are identical" : "differ"}.`);
process.exitCode = areIdentical && results.every(({ passed }) => passed) ? 0 : 1;
