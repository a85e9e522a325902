// These use the built package, since the worker is a program of its own.
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { afterAll, describe, expect, test } from "vitest";
import { ConfigError, createGuard, isRefusal } from "../../../dist/index.js";
import { ReadError, readPage } from "../../../dist/tools/reader/index.js";
import { runProgram, tempFile } from "../../support/cli.js";
import { ALLOWED, FORBIDDEN, stubResolver } from "../../support/servers.js";
import { endless, fixture, html, pdf, pdfText, redirect, send, serve, slowPage, status } from "./support.js";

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

test("an article comes back with its title, final URL and links resolved against that", async () => {
  const site = await serve({ "/old": redirect("/notes/page"), "/notes/page": html(fixture("article.html")) });
  expect(await readPage(site.url("/old"), { guard })).toEqual({
    url: site.url("/notes/page"),
    title: "Why the tide is late",
    content: fixture("article.md").trimEnd().replaceAll("https://site.test", site.url("")),
    format: "markdown",
    contentType: "text/html",
  });
});

test("the URL is normalised first", async () => {
  const site = await serve({ "/%E9%A1%B5": send("text/plain", "found") });
  const page = await readPage(` http:// 中文.test:${site.port}/页 `, { guard });
  expect(page).toMatchObject({ url: site.url("/%E9%A1%B5", "xn--fiq228c.test"), content: "found" });
});

test("a redirect to a forbidden listener is refused with no connection", async () => {
  const forbidden = await serve({ "/": send("text/plain", "inside") }, { host: FORBIDDEN });
  const site = await serve({ "/": redirect(forbidden.url()) });
  await expect(readPage(site.url(), { guard })).rejects.toMatchObject({
    name: "RefusedError",
    code: "private-address",
  });
  await expect(readPage(forbidden.url())).rejects.toMatchObject({ code: "private-address" });
  expect(forbidden.connections).toBe(0);
  const open = createGuard({ allowPrivate: [ALLOWED, FORBIDDEN] });
  expect((await readPage(site.url(), { guard: open })).content).toBe("inside");
  expect(forbidden.connections).toBe(1);
  await open.close();
});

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

describe("types", () => {
  test.each([
    ["application/json", '{"a_b": "<p>*x*</p>"}'],
    ["application/problem+json", "{}"],
    ["text/plain", "<html>shown as source\r\n"],
    ["text/html", '[{"_id": "<b>x</b>  \\/"}]'],
    ["text/csv", "a,b\n1,2\n"],
    ["image/svg+xml", "<svg/>"],
    ["application/octet-stream", "#!/bin/sh\n"],
    [undefined, "plain"],
    ["text/plain", ""],
  ])("%s passes through", async (type, body) => {
    expect(await read(send(type, body))).toMatchObject({ format: "text", title: "", content: body });
  });

  test.each([undefined, "application/xhtml+xml", "TEXT/HTML ; x=y"])("HTML sent as %s is converted", async (type) => {
    expect((await read(send(type, "<!DOCTYPE html><p><b>bold</b>"))).content).toBe("**bold**");
  });

  test("raw gives the source", async () => {
    expect(await read(html("<b>é</b>"), { raw: true })).toMatchObject({ format: "text", content: "<b>é</b>" });
  });

  test.each(["image/png", "application/zip", "application/octet-stream", "text/plain"])(
    "binary %s is named",
    async (type) => {
      const error = await failure(send(type, Buffer.alloc(100)));
      expect(error).toMatchObject({ code: "unsupported-type", message: expect.stringContaining(`(${type})`) });
    },
  );

  test.each(["application/pdf", "application/octet-stream"])("a PDF sent as %s gives its text", async (type) => {
    const page = await read(send(type, pdf([pdfText("First page"), pdfText("Second page")], { title: "Tides" })));
    expect(page).toMatchObject({ format: "pdf-text", title: "Tides", content: "First page\n\nSecond page" });
  });

  test("a damaged PDF says so", async () => {
    expect((await failure(send("application/pdf", "%PDF-1.4\nrubbish"))).message).toBe("The PDF is damaged.");
  });
});

describe("failures", () => {
  test.each([304, 403, 404, 503])("status %i is reported as a status", async (code) => {
    expect(await failure(status(code))).toMatchObject({ code: "http-status", status: code });
  });

  test.each([
    ["a reset", (request) => request.socket.destroy()],
    ["an answer that is not HTTP", (request) => request.socket.end(`${request.url}\r\n\r\n`)],
    ["a body cut short", (request) => request.socket.end("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nabc")],
    ["bad gzip", send("text/plain", "not gzip", { "content-encoding": "gzip" })],
  ])("%s is a network failure", async (_, handler) => {
    expect((await failure(handler)).code).toBe("network");
  });

  test.each([
    { maxbytes: 1 },
    { maxBytes: 0 },
    { timeoutMs: "5" },
    { raw: 1 },
    { guard: {} },
    { userAgent: "a\nb" },
    { signal: {} },
  ])("the option %j is a ConfigError", (options) =>
    expect(readPage(`http://${FORBIDDEN}/`, options)).rejects.toThrow(ConfigError),
  );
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
