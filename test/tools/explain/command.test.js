// `explain` opens no socket. Every name here has a fixed answer, or is refused before it would be resolved.
import { expect, test } from "vitest";
import { PUBLIC_ADDRESS } from "../../support/cases.js";
import { samehost } from "../../support/cli.js";

const NAMES = ["example.com", "strasse.example", "xn--strae-oqa.example", "xn--fiq228c"];
const explain = (...args) =>
  samehost(["explain", ...NAMES.flatMap((name) => ["--resolve", `${name}=${PUBLIC_ADDRESS}`]), ...args]);

test("shows the split, both verdicts and the fix", async () => {
  expect(await explain("http://010.0.0.8/admin")).toMatchObject({
    status: 1,
    stderr: "",
    stdout: `URL              http://010.0.0.8/…
                        ^

Browsers, Node   8.0.0.8:80
Python urlsplit  8.0.0.8:80
Java URL         10.0.0.8:80

Strict check     refused (non-canonical-ip): The URL has a numeric host that is not plain dotted decimal, so clients may read different addresses.
Floor            allowed
Fix              Write the address as four decimal numbers with no leading zeros: 8.0.0.8 or 10.0.0.8
`,
  });
});

test("counts wide characters when it places the mark", async () => {
  const { stdout } = await explain("http://中文:0/");
  expect(stdout.split("\n")[1]).toBe(`${" ".repeat(17 + "http://....:".length)}^`);
});

test("--json gives the same facts", async () => {
  const { status, stdout } = await explain("--json", "http://straße.example/a");
  const old = { host: "strasse.example", port: 80 };
  expect(status).toBe(1);
  expect(JSON.parse(stdout)).toEqual({
    excerpt: "http://straße.example/…",
    mark: { start: 11, end: 12 },
    readings: { browser: { host: "xn--strae-oqa.example", port: 80 }, python: old, java: old },
    strict: { ok: false, code: "ambiguous-idn", message: expect.any(String) },
    floor: { ok: true },
    fix: "Write the name that you mean in ASCII: xn--strae-oqa.example or strasse.example",
  });
});

test.each([[[]], [["--json"]]])("prints no secret, address or control character with %j", async (flags) => {
  const results = await Promise.all([
    explain(...flags, "https://example.com/zq?zq#zq"),
    explain(...flags, "https://zq\\zq:zq@example.com/\x1b[2Jzq"),
    explain(...flags, "ftp://zq:zq@example.com/zq"),
  ]);
  expect(results.map(({ status }) => status)).toEqual([0, 1, 1]);
  for (const { stdout, stderr } of results) {
    expect(stdout).toMatch(/strict/i);
    expect(stdout + stderr).not.toMatch(/zq|93\.184|[\0-\t\v-\x1f]/);
  }
});

test("takes the policy flags, and its fix works", async () => {
  const refused = await explain("http://localhost:3000/");
  expect(refused.status).toBe(1);
  const [, ...flag] = /^Fix +To allow it, add (\S+) (\S+)$/m.exec(refused.stdout);
  const allowed = await explain(...flag, "http://localhost:3000/");
  expect(allowed).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^Strict check +allowed localhost:3000$/m),
  });
  expect((await explain("--deny", "example.com", "http://example.com/")).stdout).toMatch(/^Floor +refused \(denied\)/m);
});

test.each(["http://0xa9fea9fe/", "http://user@169.254.169.254/"])("offers no way to reach %s", async (url) => {
  const { floor, fix } = JSON.parse((await explain("--json", url)).stdout);
  expect(floor.code).toBe("metadata");
  expect(fix).toMatch(/^None\./);
});

test.each([[[]], [["http://example.com/", "http://zq.example/"]], [["--only", "a/b", "http://example.com/"]]])(
  "exits with 2 for %j",
  async (args) => {
    const { status, stdout, stderr } = await explain(...args);
    expect({ status, stdout }).toEqual({ status: 2, stdout: "" });
    expect(stderr).not.toContain("zq");
  },
);
