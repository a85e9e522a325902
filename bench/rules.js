// Loading a list file of a million rules, against reading it into a Set of lines. Nothing is resolved or dialled.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createGuard } from "../dist/index.js";
import { compare, report } from "./measure.js";

const folder = mkdtempSync(join(tmpdir(), "samehost-bench-"));
const name = (index) => `${index % 3 ? "ads." : ""}${(Math.imul(index + 1, 0x9e3779b1) >>> 0).toString(36)}.example`;
for (const [shape, line] of Object.entries({
  names: name,
  "hosts format": (index) => `0.0.0.0 ${name(index)}`,
  "exact rules with ports": (index) => `exact:${name(index)}:443`,
  "address blocks": (index) => `${20 + (index >> 16)}.${(index >> 8) & 255}.${index & 255}.0/24`,
})) {
  const path = join(folder, "list.txt");
  writeFileSync(path, Array.from({ length: 1_000_000 }, (_, index) => line(index)).join("\n"));
  const { ratio, oursMs } = await compare(
    () => createGuard({ denyFiles: [path] }),
    () => new Set(readFileSync(path, "utf8").split("\n")),
    3,
  );
  report(`a million rules, ${shape}`, ratio, { atMost: 5 }, `${(oursMs / 1000).toFixed(1)} s`);
}
rmSync(folder, { recursive: true });
