import { dirname } from "node:path";
import { expect, test } from "vitest";
import { samehost, tempFile } from "../../support/cli.js";

const SCRIPT = '# "http://169.254.169.254/"\nget("http://localhost:3000/secret")\n';

test("it reports file, line, column and code, and exits with 1", async () => {
  const file = tempFile("a.py", SCRIPT);
  const { status, stdout } = await samehost(["scan", file]);
  expect(status).toBe(1);
  expect(stdout).toMatch(/^\S+a\.py:2:6: refused \(private-address\): localhost:3000 .*\n {2}.*--allow-private.*\n$/);
  expect(stdout).not.toContain("secret");
});

test.each([[["--floor"]], [["--allow-private", "localhost:3000"]]])("with %j it passes in silence", async (flags) => {
  expect(await samehost(["scan", ...flags, tempFile("a.py", SCRIPT)])).toMatchObject({
    status: 0,
    stdout: "",
    stderr: "",
  });
});

test("--json prints a finding on each line, in the order of the files", async () => {
  const files = [tempFile("a.ts", 'fetch("http://10.0.0.1")'), tempFile("run", "#!/bin/sh\ncurl 169.254.169.254")];
  const { stdout } = await samehost(["scan", "--json", ...files]);
  expect(
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { file: files[0], line: 1, column: 8, code: "private-address" },
    { file: files[1], line: 2, column: 6, code: "metadata" },
  ]);
});

test("standard input is read as --language says, or else as each language", async () => {
  expect((await samehost(["scan", "--floor", "--language", "python", "-"], { input: SCRIPT })).status).toBe(0);
  expect((await samehost(["scan", "--floor", "-"], { input: SCRIPT })).stdout).toMatch(/^<stdin>:1:4: refused/);
});

test("a file as Windows saves it gives the same finding", async () => {
  const file = tempFile("A.SH", Buffer.from("\ufeffls\r\ncurl \\\r\n 169.254.169.254\r\n", "utf16le"));
  expect((await samehost(["scan", file])).stdout).toMatch(/:3:2: refused \(metadata\)/);
});

test("a file whose lines end in CR is not taken for one comment", async () => {
  const file = tempFile("a.sh", "#!/bin/sh\rcurl 169.254.169.254\r");
  expect((await samehost(["scan", file])).stdout).toMatch(/:2:6: refused \(metadata\)/);
});

test("a file that cannot be read gives 2, and the others are still scanned", async () => {
  const file = tempFile("a.py", SCRIPT);
  const { status, stdout, stderr } = await samehost([
    "scan",
    "missing.py",
    dirname(file),
    "http://a.example/secret",
    file,
  ]);
  expect(status).toBe(2);
  expect(stdout).toContain("private-address");
  expect(stderr).toMatch(/missing\.py \(ENOENT\).*folder.*use samehost check/s);
  expect(stderr).not.toContain("secret");
});

test("a file without end is refused", async () => {
  expect(await samehost(["scan", "/dev/zero"])).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("too-long"),
  });
});

test.each([[[]], [["--language", "ruby", "-"]]])("%j is bad usage", async (args) => {
  expect((await samehost(["scan", ...args])).status).toBe(2);
});

test("--json escapes a file name that a terminal would obey, and loses none of it", async () => {
  const file = tempFile("a\u202e\x9b.sh", "curl 169.254.169.254");
  const { stdout } = await samehost(["scan", "--json", file]);
  expect(stdout).toMatch(/^[ -~]+\n$/);
  expect(JSON.parse(stdout).file).toBe(file);
});
