import { expect, test } from "vitest";
import { authorityAmbiguity, checkUrl, isAlwaysBlockedUrl, normalizeUrl } from "../../../src/index.js";
import { answering, PUBLIC_ADDRESS } from "../../support/cases.js";

const options = () => ({ resolver: answering() });
const label = (length) => "a".repeat(length);

test.each([
  ["http://", "missing-authority"],
  ["http://?x", "missing-authority"],
  ["http://#x", "missing-authority"],
  ["http:/\\example.com", "missing-authority"],
  ["http://\\example.com", "backslash-in-authority"],
  ["http://example.com\\", "backslash-in-authority"],
  ["\x01http://example.com/", "invalid-url"],
  ["\ufeffhttp://example.com/", "invalid-url"],
  ["1http://example.com/", "invalid-url"],
  ["//example.com/", "invalid-url"],
  ["httpx://example.com/", "unsupported-scheme"],
  ["http://example.com/\0", "control-character"],
  ["http://example.com/\x1f", "control-character"],
  ["http://example.com/\x08", "control-character"],
  ["http://example.com/\x0e", "control-character"],
  ["http://@example.com/", "userinfo"],
  ["http://[fe80::1%25eth0]/", "percent-encoded-host"],
  ["http://example.com\u00a0/", "whitespace-in-host"],
  ["http://example.com\u0085/", "whitespace-in-host"],
  ["http://example.com:80:80/", "invalid-port"],
  ["http://example.com:0x50/", "invalid-port"],
  ["http://example.com:8e1/", "invalid-port"],
  ["http://example.com:80 /", "invalid-port"],
  ["http://example.1/", "non-canonical-ip"],
  ["http://example.0X/", "non-canonical-ip"],
  ["http://example.0xfF./", "non-canonical-ip"],
  ["http://8.8.8.256/", "non-canonical-ip"],
  ["http://８.8.8.8/", "non-canonical-ip"],
  ["http://8。8。8。8/", "non-canonical-ip"],
  ["http://8.8.8.8\u00ad/", "non-canonical-ip"],
  ["http://ß.1/", "non-canonical-ip"],
  ["http://a\u200db.example/", "ambiguous-idn"],
  ["http://a\u200cb.example/", "ambiguous-idn"],
  ["http://\u{1f130}.example/", "ambiguous-idn"],
  ["http://\u{1ccd6}.example/", "ambiguous-idn"],
  ["http://ΣΟΦΟΣ.example/", "ambiguous-idn"],
  ["http://\u1b05\u1b35.example/", "ambiguous-idn"],
  ["http://:80/", "invalid-host"],
  ["http://./", "invalid-host"],
  ["http://.example/", "invalid-host"],
  ["http://example.com../", "invalid-host"],
  ["http://\u00ad/", "invalid-host"],
  ["http://\ud800.example/", "invalid-host"],
  ["http://a／b.example/", "invalid-host"],
  ["http://a＠b.example/", "invalid-host"],
  ["http://*.example/", "invalid-host"],
  ["http://xn--example-.com/", "invalid-host"],
  ["http://xn--.com/", "invalid-host"],
  ["http://xn--a.com/", "invalid-host"],
  ["http://\u0301a.example/", "invalid-host"],
  ["http://aא.example/", "invalid-host"],
  ["http://[::1/", "invalid-host"],
  ["http://[::1]x/", "invalid-host"],
  ["http://[8.8.8.8]/", "invalid-host"],
  ["http://[::ffff:8.8.8.08]/", "invalid-host"],
  [`http://${[63, 63, 63, 62].map(label).join(".")}/`, "invalid-host"],
  [`http://${label(58)}ü.example/`, "invalid-host"],
])("%j is %s, and is never looked up", async (url, code) => {
  const { resolver } = options();
  expect(await checkUrl(url, { resolver, allowPrivate: true })).toEqual({
    ok: false,
    code,
    message: expect.any(String),
  });
  expect(authorityAmbiguity(url)).toBe(code);
  expect(resolver.asked).toEqual([]);
});

test.each([
  ["https://Example.com.:8443/a/../b/%2e/c?d='e f'#g h", "https://example.com.:8443/b/c?d=%27e%20f%27#g%20h"],
  ["http://example.com:0080?x", "http://example.com/?x"],
  ["http://example.com:65535#x", "http://example.com:65535/#x"],
  ["http://example.com:1/a^b|c", "http://example.com:1/a^b|c"],
  ["http://example.com/\ud800", "http://example.com/%EF%BF%BD"],
  ["http://ｅｘａｍｐｌｅ｡com．/", "http://example.com./"],
  ["http://u\u0308ber.example/", "http://xn--ber-goa.example/"],
  ["http://-a-.r3---sn.0xg/", "http://-a-.r3---sn.0xg/"],
  ["http://пример.рф/", "http://xn--e1afmkfd.xn--p1ai/"],
  ["http://مثال.إختبار/", "http://xn--mgbh0fb.xn--kgbechtv/"],
  ["http://💩.la/", "http://xn--ls8h.la/"],
  ["http://[2606:4700:0:0::0:1111]/", "http://[2606:4700::1111]/"],
  [`http://${[63, 63, 63, 61].map(label).join(".")}./`, `http://${[63, 63, 63, 61].map(label).join(".")}./`],
])("%j is handed on as %s", async (url, canonical) => {
  expect((await checkUrl(url, options())).url).toBe(canonical);
  expect(authorityAmbiguity(url)).toBeUndefined();
});

test("a verdict has the host without brackets or root dot", async () => {
  const { resolver } = options();
  expect(await checkUrl(new URL("https://Example.com./a"), { resolver })).toEqual({
    ok: true,
    url: "https://example.com./a",
    host: "example.com",
    port: 443,
    addresses: [PUBLIC_ADDRESS],
    resolvedLocally: true,
  });
  expect(await checkUrl("http://[2606:4700::1111]", { resolver })).toMatchObject({ host: "2606:4700::1111", port: 80 });
  expect(resolver.asked).toEqual(["example.com"]);
});

test.each([
  "http://169.254.169.254 x/",
  "http://169.254.169.254%41/",
  "http://%2531%2536%2539.254.169.254/",
  "http://％３１69.254.169.254/",
  "http://169.254.169\u2024254/",
  "http://\u{1ccf1}69.254.169.254/",
  "http://16\u200d9.254.169.254/",
  "http://١٦٩.254.169.254/",
  "http://7147006462/",
  "http://0XA9FEA9FE/",
  "http://xn--169-.254.169.254/",
  "http://a@b@169.254.169.254/",
  "http://example.com＠169.254.169.254/",
  "http://[169.254.169.254]/",
  "http://example.com[169.254.169.254]/",
  "http://[fd00:ec2::254%25eth0]/",
  "http://[0fd00:ec2::254]/",
  "http://[::ffff:169.254.0169.0254]/",
  "http://fd00:ec2::254:80/",
  "http://metadata.google.internal../",
  "http://ｍetadata。goog/",
  "http://metadata.tencentyun.com/",
  "http://instance-data.ec2.internal/",
  "http://api.metadata.cloud.ibm.com/",
  "\ufeff\u200bhttp://169.254.169.254/",
  "\x01http://example.com/",
  "ht\ttp://example.com/",
  "WSS:\\\\example.com",
  "//169.254.169.254/",
  "metadata.google.internal:80/x",
  "user:password@169.254.169.254",
  "169.254.169.254\\@example.com",
  "example.com\\@169.254.169.254",
  "gopher://169.254.169.254/",
  "view-source:http://169.254.169.254/",
  "url:http://169.254.169.254/",
])("the floor holds %j", async (url) => {
  expect(await isAlwaysBlockedUrl(url, { allowPrivate: true, resolver: answering("fail") })).toBe(true);
});

test.each([
  "http://169.254.169.254.example.com/",
  "http://example.com/169.254.169.254",
  "http://example.com?@169.254.169.254",
  "http://example.com#@169.254.169.254",
  "http://example.com/a\\b",
  "http://user:169.254.169.254@localhost/",
  "http://${host}/",
  "ws://localhost:3000/",
  "data:text/html,<a href='http://169.254.169.254/'>",
  "/169.254.169.254",
])("the floor passes %j", async (url) => {
  expect(await isAlwaysBlockedUrl(url, options())).toBe(false);
});

test("the floor resolves each reading of a name, but not the scheme of an inline document", async () => {
  const resolver = answering(["169.254.169.254"]);
  for (const url of ["http://u:p@site.example:x/", "site.example/a", "ws://%73ite.example", "http://a$b.example"]) {
    expect(await isAlwaysBlockedUrl(url, { resolver }), url).toBe(true);
  }
  for (const url of ["about:blank", "data:,a", "file:///etc/hosts"]) {
    expect(await isAlwaysBlockedUrl(url, { resolver }), url).toBe(false);
  }
});

test.each([
  ["http://127.0.0.1:8080\\@1.1.1.1", "backslash-in-authority"],
  ["ws:example.com", "missing-authority"],
  ["https://example.com/\x7f", "control-character"],
  ["http://user@127.1:x/", undefined],
  ["about:blank", undefined],
])("with floor, the ambiguity of %j is %s", (url, code) => {
  expect(authorityAmbiguity(url, { floor: true })).toBe(code);
});

test.each([
  [
    "  https://  Bücher.example/Köln am%20Rhein?q=ü \n",
    "https://xn--bcher-kva.example/K%C3%B6ln%20am%20Rhein?q=%C3%BC",
  ],
  ["https://straße.example", "https://xn--strae-oqa.example/"],
  ["https://نامه\u200cای.example", "https://xn--mgba3gch31f060k.example/"],
  ["https://example.com/100%", "https://example.com/100%"],
])("normalizeUrl(%j)", async (url, normal) => {
  expect(normalizeUrl(url)).toBe(normal);
  expect((await checkUrl(normal, options())).url).toBe(normal);
});

test.each([
  "http://127.0.0.1:8080\\@1.1.1.1",
  "http://%31%32%37.0.0.1/",
  "http://0x7f.1/",
  "http://user@straße.example/",
  "http://\texample.com/",
  "http://a\u200db.example/",
  "example.com/ü",
])("normalizeUrl leaves %j for the check to refuse", (url) => {
  expect(normalizeUrl(url)).toBe(url);
});
