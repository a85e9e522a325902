import { describe, expect, test } from "vitest";
import { decodeBody } from "../../../src/tools/reader/charset.js";

const bytes = (before, hex) => Buffer.concat([Buffer.from(before), Buffer.from(hex, "hex")]);

// The bytes are what Python's codecs give.
describe.each([
  ["utf-8", "e4b8ade69687f09f8c8a", "中文🌊"],
  ["gbk", "d6d0cec4e946", "中文镕"],
  ["gb2312", "d6d0cec4e946", "中文镕"],
  ["gb18030", "d6d095328236", "中𠀀"],
  ["big5", "c163c5e9", "繁體"],
  ["shift_jis", "93fa967b8cea", "日本語"],
  ["euc-kr", "c7d1b1db8c63", "한글똠"],
  ["windows-1252", "9380e994", "“€é”"],
  ["iso-8859-1", "9380e994", "“€é”"],
])("%s", (charset, hex, text) => {
  test("from the header", () => expect(decodeBody(bytes("", hex), charset, false)).toBe(text));

  test.each([
    ["<meta charset>", `<meta charset="${charset.toUpperCase()}">`],
    ["<meta http-equiv>", `<meta http-equiv="Content-Type" content="text/html; charset=${charset}">`],
    ["a late <meta>", `<!--${" ".repeat(5000)}--><meta charset=${charset}>`],
    ["an XML declaration", `<?xml version="1.0" encoding="${charset}"?>`],
  ])("from %s", (_, head) => expect(decodeBody(bytes(head, hex), undefined, true)).toBe(head + text));
});

test.each([
  ["a UTF-8 mark outranks the header", bytes("", "efbbbfc3a9"), "gbk", "é"],
  ["a UTF-16LE mark is read", bytes("", "fffe2d4e"), undefined, "中"],
  ["a UTF-16BE mark is read", bytes("", "feff4e2d"), undefined, "中"],
  ["the header outranks <meta>", bytes("<meta charset=big5>", "d6d0"), "gbk", "<meta charset=big5>中"],
  ["an unknown label is ignored", bytes("é", ""), "none", "é"],
  ["undeclared UTF-8 is UTF-8", bytes("中文", ""), undefined, "中文"],
  ["a bad byte in declared UTF-8 spoils only itself", bytes("一二三", "e4"), "utf-8", "一二三\ufffd"],
  ["anything else undeclared is windows-1252", bytes("caf", "e9"), undefined, "café"],
])("%s", (_, body, charset, text) => expect(decodeBody(body, charset, true)).toBe(text));

test.each(["the charset", "text/html; charset="])("a <meta> whose content is %j is passed over", (content) => {
  const head = `<meta content="${content}"><meta charset=gbk>`;
  expect(decodeBody(bytes(head, "d6d0"), undefined, true)).toBe(`${head}中`);
});

test("text that only mentions a <meta> is not ruled by it", () => {
  expect(decodeBody(Buffer.from("<meta charset=gbk> é"), undefined, false)).toBe("<meta charset=gbk> é");
});

test("XML is ruled by its declaration, and not by a <meta> that it quotes", () => {
  const head = '<?xml version="1.0" encoding="gbk"?><a><![CDATA[ > <meta charset=big5>';
  expect(decodeBody(bytes(head, "d6d0"), undefined, false)).toBe(`${head}中`);
});

test("a charset that the Encoding standard has retired is named as the cause", () => {
  expect(() => decodeBody(Buffer.from("a"), "iso-2022-kr", true)).toThrow(/charset/);
});
