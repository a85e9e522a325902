// Ten times the script must take at most 12 times the time and memory, whatever its shape.
// Usage: node bench/scan.js [smaller size in characters] [pattern of shapes]
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { scanCode } from "../dist/tools/scan/index.js";

const TARGET = 12;
const ROUNDS = 3;
/** Below these, a difference is the noise of the clock and of the garbage collector. */
const LEAST = { ms: 5, mb: 16 };

const repeat =
  (unit, before = "", after = "") =>
  (size) =>
    before + unit.repeat(size / unit.length) + after;

function nested(size) {
  let code = repeat("f('http://a.example/'); curl(); ")(size);
  for (let layer = 0; layer < 6; layer++) code = `run(${JSON.stringify(code)})`;
  return code;
}

const SHAPES = {
  "ordinary JavaScript": ["javascript", repeat('const r = await fetch(`https://a.example/${id}`, { a: "b" }); // c\n')],
  "ordinary Python": ["python", repeat('r = get(f"https://a.example/{id}", headers={"a": "b"})  # c\n')],
  "ordinary shell": ["shell", repeat('curl -s "https://a.example/$id" | jq .name > "$out" # c\n')],
  "findings on one line": ["python", repeat('"http://169.254.169.254",')],
  "one long join": ["javascript", repeat('"a." + ', '"http://" + ', '"b"')],
  "one string of escapes": ["python", repeat("\\x31", '"http://', '"')],
  "one word of quotes": ["shell", repeat("'a'\"b\"", "curl http://")],
  "one long command": ["shell", repeat("a.b ", "curl ")],
  "schemes without end": ["python", repeat("http:", '"', '"')],
  "URLs without a break": ["python", repeat("http://a", '"', '"')],
  "host of backslashes": ["python", repeat("\\", 'r"http://a', '.b"')],
  "host of placeholders": ["python", repeat("{a}%s$b<", '"http://a', '"')],
  "host of line breaks": ["python", repeat("1.\n", '"""http://', '"""')],
  "international hosts": ["python", repeat(`"http://${"\u00fc\u4e2d".repeat(30)}.example",`)],
  "open brackets": ["javascript", repeat('(["a",')],
  "open comments": ["javascript", repeat("/* /[ ")],
  "open here-documents": ["shell", repeat("cat <<A ", "", "\nA")],
  "mixed quotes": [undefined, repeat("curl \"a 'b `c \\ ")],
  "code in six strings": ["javascript", nested],
};

/** Runs in a process of its own, so that the peak of memory belongs to this one script. */
async function measure(shape, size) {
  const [language, make] = SHAPES[shape];
  await scanCode(make(2000), { language });
  const script = Buffer.from(make(size)).toString();
  const before = process.memoryUsage.rss();
  const times = [];
  let mb;
  for (let round = 0; round < ROUNDS; round++) {
    const started = process.cpuUsage();
    await scanCode(script, { language });
    const { user, system } = process.cpuUsage(started);
    times.push((user + system) / 1000);
    mb ??= Math.max(process.resourceUsage().maxRSS * 1024 - before, 0) / 2 ** 20;
  }
  return { ms: times.sort((a, b) => a - b)[ROUNDS >> 1], mb };
}

function compare(size, pattern) {
  const run = (shape, characters) =>
    JSON.parse(execFileSync(process.execPath, [fileURLToPath(import.meta.url), "--measure", shape, characters]));
  console.log(`Node ${process.version}: CPU time and added memory, at ${size} and ${size * 10} characters.`);
  for (const shape of Object.keys(SHAPES).filter((name) => pattern.test(name))) {
    const [small, large] = [run(shape, size), run(shape, size * 10)];
    const columns = ["ms", "mb"].map((unit) => {
      const ratio = large[unit] / Math.max(small[unit], LEAST[unit]);
      if (ratio > TARGET) process.exitCode = 1;
      const figures = [small, large].map((result) => result[unit].toFixed(0).padStart(5)).join(" ");
      return `${figures} ${unit === "mb" ? "MB" : unit} ${ratio.toFixed(1).padStart(5)}x${ratio > TARGET ? "!" : " "}`;
    });
    console.log(shape.padEnd(22), ...columns);
  }
}

const [first, second, third] = process.argv.slice(2);
if (first === "--measure") console.log(JSON.stringify(await measure(second, Number(third))));
else compare(Number(first ?? 200_000), new RegExp(second ?? ""));
