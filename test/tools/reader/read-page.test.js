import { inspect } from "node:util";
import { afterAll, describe, expect, test } from "vitest";
import { ConfigError, createGuard, isRefusal } from "../../../dist/index.js";
import { ReadError, readPage } from "../../../dist/tools/reader/index.js";
import { ALLOWED, FORBIDDEN, stubResolver } from "../../support/servers.js";
import { fixture, html, pdf, pdfText, redirect, send, serve, status } from "./support.js";

const _MIB = 1024 * 1024;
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
