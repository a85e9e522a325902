// These use the built package, since the worker is a program of its own.
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { afterAll, describe, expect, test } from "vitest";
import { createGuard, isRefusal } from "../../../dist/index.js";
import { ReadError, readPage } from "../../../dist/tools/reader/index.js";
import { runProgram, tempFile } from "../../support/cli.js";
import { ALLOWED, stubResolver } from "../../support/servers.js";
import { endless, html, pdf, pdfText, redirect, send, serve, slowPage } from "./support.js";

const MIB = 1024 * 1024;
const guard = createGuard({ allowPrivate: [ALLOWED], resolver: stubResolver({ "xn--fiq228c.test": [ALLOWED] }) });
afterAll(() => guard.close());

async function read(handler, options) {
  const site = await serve({ "/secret-path": handler });
  return readPage(site.url("/secret-path?secret-query"), { guard, ...options });
}

async function failure(handler, options) {
  const error = await read(handler, options).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ReadError);
  expect(isRefusal(error)).toBe(false);
  expect(inspect(error, { depth: 9 })).not.toMatch(/secret-(path|query)/);
  return error;
}

test("converting HTML or a PDF makes no request", async () => {
  const other = await serve({ "/": send("text/plain", "control") });
  const to = other.url();
  const tags = ["img", "script", "iframe", "embed", "video"].map((name) => `<${name} src="${to}"></${name}>`).join("");
  const head = `<link rel="stylesheet" href="${to}"><meta http-equiv="refresh" content="0;url=${to}">`;
  expect((await read(html(`${head}<p>text</p>${tags}`))).content).toContain("text");
  const extra = `/AA << /O << /S /URI /URI (${to}) >> >> /Annots [<< /Subtype /Link /A << /S /GoToR /F << /FS /URL /F (${to}) >> >> >>]`;
  expect((await read(send("application/pdf", pdf([pdfText("text")], { extra })))).content).toBe("text");
  expect(other.connections).toBe(0);
  await readPage(to, { guard });
  expect(other.connections).toBe(1);
});

describe("limits", () => {
  test("ten redirects are followed and eleven are not", async () => {
    const countDown = (request, response) => {
      const left = Number(request.url.split("?")[1]);
      (left > 0 ? redirect(`/?${left - 1}`) : send("text/plain", "end"))(request, response);
    };
    const site = await serve({ "/": countDown });
    expect((await readPage(site.url("/?10"), { guard })).content).toBe("end");
    await expect(readPage(site.url("/?11"), { guard })).rejects.toMatchObject({ code: "too-many-redirects" });
  });

  test("the size limit is exact", async () => {
    expect((await read(send("text/plain", "12345"), { maxBytes: 5 })).content).toBe("12345");
    expect((await failure(send("text/plain", "123456"), { maxBytes: 5 })).code).toBe("too-large");
  });

  test.each([
    ["gzip", (bytes) => Buffer.concat(Array(200).fill(gzipSync(bytes)))],
    ["gzip, gzip", (bytes) => gzipSync(Buffer.concat(Array(2000).fill(gzipSync(bytes))))],
    ["deflate", deflateSync],
    ["br", brotliCompressSync],
  ])("a %s bomb is too large", async (encoding, compress) => {
    const bomb = send("text/html", compress(Buffer.alloc(11 * MIB, "a")), { "content-encoding": encoding });
    expect((await failure(bomb)).message).toBe("The body is larger than the limit of 10 MiB.");
  });

  test.each([
    ["an endless body", endless(Buffer.alloc(MIB, "a"), 1), {}, "too-large"],
    ["a dripping body", endless("a", 20), { timeoutMs: 1500 }, "timeout"],
  ])("%s is ended and its connection closed", async (_, handler, options, code) => {
    expect((await failure(handler, options)).code).toBe(code);
    await expect.poll(() => handler.closed, { timeout: 10_000 }).toBe(true);
  });

  test("a server that never answers times out", async () => {
    expect((await failure(() => {}, { timeoutMs: 200 })).message).toBe("The page was not read within 0.2 s.");
  });

  test("deep nesting is read up to the limit and refused beyond it", async () => {
    expect((await read(html(`${"<div>".repeat(2400)}deep`))).content).toBe("deep");
    expect((await failure(html(`${"<div>".repeat(100_000)}deep`))).code).toBe("too-deep");
  });

  test("links that grow when made absolute cannot make endless text", async () => {
    const page = `<base href="/${"a".repeat(50_000)}/">${'<a href="b">c</a>'.repeat(500)}`;
    expect((await failure(html(page))).message).toMatch(/text is longer than/);
  });

  test("a PDF that inflates without end runs out of the worker's memory", { timeout: 120_000 }, async () => {
    // Each pair of bytes is a run of 128 spaces, so this holds 4 GiB.
    const stream = deflateSync(Buffer.alloc(64 * MIB, "\x81 ", "latin1"));
    const bomb = pdf([stream], { filter: "[/FlateDecode /RunLengthDecode]" });
    expect((await failure(send("application/pdf", bomb), { timeoutMs: 110_000 })).code).toBe("out-of-memory");
  });

  test("a slow conversion ends at the deadline", async () => {
    expect((await failure(html(slowPage()), { timeoutMs: 1500 })).code).toBe("timeout");
  });

  test("other pages are read during a slow conversion, which the caller can abort", async () => {
    const controller = new AbortController();
    const slow = read(html(slowPage()), { signal: controller.signal }).catch((error) => error);
    expect((await read(html("<p>quick"))).content).toBe("quick");
    controller.abort("enough");
    expect(await slow).toBe("enough");
  });
});

test.each([
  ["require", "commonjs"],
  ["await import", "module"],
])("an installed copy works by %s, and says how to get PDFs", async (load, type) => {
  const root = fileURLToPath(new URL("../../..", import.meta.url));
  const project = dirname(tempFile("package.json", "{}"));
  const modules = join(project, "node_modules");
  for (const name of ["dist", "package.json"])
    cpSync(join(root, name), join(modules, "samehost", name), { recursive: true });
  for (const name of Object.keys(JSON.parse(readFileSync(join(root, "package.json"))).dependencies)) {
    mkdirSync(dirname(join(modules, name)), { recursive: true });
    symlinkSync(join(root, "node_modules", name), join(modules, name), "junction");
  }
  const site = await serve({ "/page": html("<b>bold</b>"), "/pdf": send("application/pdf", pdf([pdfText("text")])) });
  const program = `(async () => {
    const guard = (${load}("samehost")).createGuard({ allowPrivate: ["${ALLOWED}"] });
    const { readPage } = ${load}("samehost/reader");
    console.log((await readPage("${site.url("/page")}", { guard })).content);
    await readPage("${site.url("/pdf")}", { guard }).catch((error) => console.log(error.message));
  })()`;
  const { stdout } = await runProgram(process.execPath, [`--input-type=${type}`, "-e", program], { cwd: project });
  expect(stdout).toMatch(/^\*\*bold\*\*\nThe response is a PDF\..* install the optional package unpdf/);
});

describe("workers", () => {
  const workers = () =>
    readFileSync(`/proc/${process.pid}/task/${process.pid}/children`, "utf8").split(" ").filter(Boolean);

  test.runIf(process.platform === "linux")("one serves page after page, and is replaced if it dies", async () => {
    await read(html("<p>first"));
    const before = workers();
    expect((await read(html("<p>second"))).content).toBe("second");
    expect([workers(), before.length > 0]).toEqual([before, true]);
    for (const pid of before) process.kill(Number(pid), "SIGKILL");
    await expect.poll(workers, { timeout: 10_000 }).toEqual([]);
    expect((await read(html("<p>third"))).content).toBe("third");
  });
});
