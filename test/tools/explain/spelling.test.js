import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { spellings } from "../../../differential/spellings.js";
import { trimSpace } from "../../../src/core/url/text.js";
import { authorityAmbiguity } from "../../../src/index.js";
import { explainSpelling } from "../../../src/tools/explain/explain.js";
import { runs } from "../../support/fuzz.js";

const placeOf = (reading) => (typeof reading === "string" ? reading : `${reading.host} ${reading.port}`);

function markedExcerpt(url) {
  const { text, mark } = explainSpelling(url).excerpt;
  return mark ? `${text.slice(0, mark.start)}«${text.slice(mark.start, mark.end)}»${text.slice(mark.end)}` : text;
}

test.each([
  ["https://Example.com./a", "example.com 443", "example.com 443", "example.com 443"],
  ["http://127.0.0.1:8080\\@1.1.1.1/", "127.0.0.1 8080", "1.1.1.1 80", "1.1.1.1 80"],
  ["http://010.0.0.8/", "8.0.0.8 80", "8.0.0.8 80", "10.0.0.8 80"],
  ["http://0x7f.1/", "127.0.0.1 80", "127.0.0.1 80", "none"],
  ["http://straße.example/", "xn--strae-oqa.example 80", "strasse.example 80", "strasse.example 80"],
  ["http://%31%32%37.0.0.1/", "127.0.0.1 80", "none", "none"],
  ["http:example.com", "example.com 80", "none", "none"],
  ["http://exam\tple.com/", "example.com 80", "example.com 80", "none"],
  ["http://example.com:+81/", "none", "none", "example.com 81"],
  ["http://a@b@example.com/", "example.com 80", "example.com 80", "none"],
  ["http://[::1%251]]/", "none", "none", "none"],
  ["http://[0::1]:81/", "::1 81", "::1 81", "::1 81"],
  ["http://corp\\bob:pw@example.com/", "masked", "example.com 80", "example.com 80"],
  ["http://0xa9fea9fe\\@example.com/", "169.254.169.254 80", "example.com 80", "example.com 80"],
])("reads %j", (url, ...expected) => {
  expect(Object.values(explainSpelling(url).readings).map(placeOf)).toEqual(expected);
});

test.each([
  ["https://example.com:8443/a?b", "https://example.com:8443/…"],
  ["https://example.com/@me", "https://example.com/…"],
  ["http://127.0.0.1:8080\\@1.1.1.1/", "http://***«\\»@1.1.1.1/"],
  ["http://example.com\\a\\b", "http://example.com«\\»…"],
  ["http://\\example.com", "http://«\\»example.com"],
  ["http://a@b@example.com", "http://***«@»example.com"],
  ["http:/example.com", "http:/«e»xample.com"],
  ["http:///example.com", "http://«/»example.com"],
  ["http://", "http://«»"],
  ["http://example.com/a\x1bb", "http://example.com/…«<U+001B>»…"],
  ["\x01http://example.com", "«<U+0001>»http://example.com"],
  ["http://ex%61mple.com", "http://ex«%»61mple.com"],
  ["http://a\u3000b.example", "http://a«<U+3000>»b.example"],
  ["http://example.com:65536/", "http://example.com:«6»5536/"],
  ["http://example.com:80a/", "http://example.com:«…»"],
  ["http://10.0.010.8", "http://10.0.«0»10.8"],
  ["http://8.8.8.8.", "http://8.8.8.8«.»"],
  ["http://1.1.1.１", "http://1.1.1.«<U+FF11>»"],
  ["http://üß.example", "http://ü«ß».example"],
  ["http://ΣΑΣ.example", "http://ΣΑ«Σ».example"],
  ["http://a..example", "http://a.«.»example"],
  ["http://a\u202eb.example", "http://a«<U+202E>»b.example"],
])("marks %j as %s", (url, expected) => {
  expect(markedExcerpt(url)).toBe(expected);
});

describe("secrets", () => {
  const leaks = (url, secret = /zq/i) => secret.test(JSON.stringify(explainSpelling(url) ?? ""));

  test("the search for one finds it in a host", () => {
    expect(leaks("http://zq.example/")).toBe(true);
  });

  test.each([
    "http://zq:zq@example.com/zq?zq#zq",
    "http://zq\\zq:zq@example.com/",
    "http://zq.zq\\@example.com/",
    "http://zq:zq/zq@example.com/",
    "http://zq:zq@zq#zq@example.com/",
    "http://zq+zq/zq@example.com/",
    "http://zq:zq%40example.com/",
    "http://zq＠example.com/",
    "http://user:zq",
    "http:zq:zq@example.com",
    "http://example.com\\zq",
    "http://example.com;zq=zq",
    "http://example.com&zq=zq",
    "http://example.com%2Fzq",
    "http://example.com／zq",
    "http://example.com zq",
    "zq:zq@example.com",
    "zq://example.com",
  ])("%j gives none away", (url) => {
    expect(leaks(url)).toBe(false);
  });

  test("a number in the userinfo does not come out as an address or a port", () => {
    expect(leaks("http://16909060:4321\\@example.com/", /16909060|1\.2\.3\.4|4321/)).toBe(false);
  });

  test("nothing before the @ or after the host shows, whatever stands between", () => {
    const filler = (...units) =>
      fc.array(fc.constantFrom("zq", "zq", ...units), { maxLength: 6 }).map((all) => all.join(""));
    const units = [..."\\:@.[]%; \t\n\0ß", "%40", "80"];
    const opening = fc.constantFrom("http://", "http:", "http:/", "https:\\\\", "ht\ttp://");
    const property = fc.property(opening, filler(...units), filler(...units, ..."/?#"), (start, userinfo, resource) => {
      expect(leaks(`${start}${userinfo}@example.com/${resource}`)).toBe(false);
    });
    fc.assert(property, runs(3000));
  });
});

test("any spelling gets an excerpt that a terminal cannot obey, with a mark exactly if it has a fault", () => {
  const { numRuns, seed } = runs(3000);
  const explained = [...spellings(seed, numRuns)].map((url) => [url, explainSpelling(trimSpace(url))?.excerpt]);
  const excerpts = explained.filter(([, excerpt]) => excerpt);
  expect(excerpts.length).toBeGreaterThan(numRuns / 2);
  for (const [url, { text, mark }] of excerpts) {
    expect(text).not.toMatch(/[\p{C}\p{M}\p{Zl}\p{Zp}]/u);
    expect(mark !== undefined, url).toBe(authorityAmbiguity(url) !== undefined);
  }
});
