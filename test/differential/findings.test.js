// Each kind of fault that the differential has found. The checks here have a stub resolver and open no socket.
import { describe, expect, test } from "vitest";
import { authorityAmbiguity, createGuard } from "../../src/index.js";
import { readAsPython } from "../../src/tools/explain/python.js";
import { answering } from "../support/cases.js";

const floor = (url, options) => createGuard({ resolver: answering(), ...options }).isAlwaysBlockedUrl(url);

test("the model of Python leaves apart what only a newer Unicode composes", () => {
  expect(readAsPython("http://\u{16d67}\u{16d67}\u1b05\u1b35.example/").host).toBe("xn--9sf6168ma.example");
  expect(readAsPython("http://a\u{1e4ec}\u0323.example/").host).toBe("xn--a-vdb42118a.example");
});

describe("the strict check", () => {
  test.each([
    ["a one-dot leader, which IDNA 2003 maps after splitting labels", "http://中文\u2024example/"],
    ["a small full stop", "http://νι\ufe52test/"],
    ["a character that maps to a digit and a dot", "http://⒈ü.example/"],
    ["an invisible character that only newer browsers drop", "http://exa\u206ample.com/"],
  ])("refuses %s", (_, url) => {
    expect(authorityAmbiguity(url)).toBe("ambiguous-idn");
  });

  test("refuses a right-to-left label with a character whose direction Node does not know", () => {
    expect(authorityAmbiguity("http://\u0628\u0870.example/")).toBe("invalid-host");
    expect(authorityAmbiguity("http://xn--jhb0cxa15987b.example/")).toBe("invalid-host");
    expect(authorityAmbiguity("http://\u0628\u08be.example/")).toBeUndefined();
  });

  test("refuses a joiner beside a character whose joining Node does not know", () => {
    expect(authorityAmbiguity("http://xn--ngb26f0z0c.example/")).toBe("invalid-host");
    expect(authorityAmbiguity("http://xn--ab-m1t3860k.example/")).toBe("invalid-host");
  });
});

describe("the floor", () => {
  test.each([
    ["composes", "http://\u{16d67}\u{16d67}\u10a0.example/"],
    ["sorts", "https://a\u{1e4ec}\u0323.example/"],
    ["folds", "http://\u{10d50}ß.example/"],
    ...["ftp://", "//", ""].map((start) => [`composes, after "${start}"`, `${start}\u{105d2}\u0307\u{1f130}.example/`]),
    ["composes, once it is decoded", "http://user@%F0%90%97%92%CC%87.example/"],
  ])("holds a name that only a newer Python %s", async (_, url) => {
    expect(authorityAmbiguity(url, { floor: true })).toBe("ambiguous-idn");
    expect(await floor(url)).toBe(true);
  });

  test.each([
    "http://\u{1e4d0}\u{1e4ec}.example/",
    "http://example.com/\u{16d67}\u{16d67}",
    "http://\u{16d67}\u{16d67}@example.com/",
    "http://straße.example/",
    "data:text/plain,\u{16d67}\u{16d67}",
  ])("passes %j, whose name does not depend on the release of Python", async (url) => {
    expect(await floor(url)).toBe(false);
  });

  test("counts this machine, which Go dials when the host decodes to nothing", async () => {
    expect(await floor("https://xn-\ufe63/", { deny: ["localhost"] })).toBe(true);
    expect(await floor("http://[]/", { deny: ["localhost"] })).toBe(true);
  });

  test.each([
    ["Python and Java drop U+1806", "https://metadata\u1806.goog/"],
    ["they drop it from an address too", "http://10\u18060.80.80.80/"],
    ["browsers supply the slashes though a colon and a slash follow", "ftp:169.254.169.254:/"],
    ["curl takes a wrapper for a scheme", "jar:/169.254.169.254/"],
    ["Go decodes a last label to nothing", "http://metadata.goog.xn-\ufe63/"],
    ["curl takes a second @ for part of a zone", "http://a@[fd20:ce::254%25x@y]/"],
    ["and decodes the brackets", "ftp://a@%5bfd20%3ace%3a%3a254%b@y%5d/"],
    ["C ends the URL at a NUL", "metadata.goog:80\0@example.com/"],
    ["inet_aton ends the address at a line break", "ftp://169.254.0.23\r\nexample.com/"],
    ["or at a tab", "169.254.0.23\t71/"],
  ])("finds metadata where %s", async (_, url) => {
    expect(await floor(url)).toBe(true);
  });

  test.each([
    ["urllib3 lower-cases a closing Σ to ς", "http://ΒΌΛΟΣ.example/", "xn--nxasmm1c.example"],
    ["url.parse lower-cases the whole name", "http://a.Σ.4v/", "a.xn--3xa.4v"],
    ["older browsers map ẞ to ss, and keep ς", "http://ẞβόλος.test/", "xn--ss-g9b0bus1e.test"],
    ["IDNA 2003 encodes a label with a dot in it", "http://中文\u2024example/", "xn--.example-kd0mm24q"],
    ["Java leaves ẞ as it is", "http://ẞβόλος.test/", "xn--nxasmq6b8450a.test"],
    ["Python sorts marks that Unicode 3.2 lacks", "http://a.\u064b\u0657\u064d\ufe52test/", "a.xn--.test-ijho4f"],
    ["Chromium decodes after it encodes", "http://ř％2ｅｋh/", "xn--.kh-hcb"],
    ["Go decodes a label that is not ASCII", "http://xn--\u0f29-7sb8bzbu5dza.example/", "xn--80a3a4aq5cva974q.example"],
    ["the digits of another script are a name", "http://0.0.0.\u0e50;a", "0.0.0.xn--b5c"],
  ])("resolves the name that results where %s", async (_, url, name) => {
    const resolver = async (asked) => [asked === name ? "169.254.169.254" : "93.184.215.14"];
    expect(await floor(url, { resolver })).toBe(true);
    expect(await floor(url)).toBe(false);
  });

  test.each(["²", "８０"])("counts the default port, which url.parse uses in place of :%s", async (port) => {
    expect(await floor(`https://example.com:${port}/`, { deny: ["example.com:443"] })).toBe(true);
    expect(await floor(`https://example.com:${port}/`, { deny: ["example.com:444"] })).toBe(false);
  });
});
