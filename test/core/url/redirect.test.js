import { expect, test } from "vitest";
import { redirectUrl } from "../../../src/core/url/redirect.js";

test.each([
  ["next?a", { url: "https://a.example/x/next?a" }],
  ["/a/\\b", { url: "https://a.example/a//b" }],
  ["\\a", { url: "https://a.example/a" }],
  [" //b.example\\@c.example ", { url: "https://b.example\\@c.example" }],
  ["//0x7f.1", { url: "https://0x7f.1" }],
  ["HTTP:0x7f.1", { url: "HTTP:0x7f.1" }],
  ["/\t/b.example", { fault: "control-character" }],
  ["/a\x7f", { fault: "control-character" }],
  [" /\\b.example", { fault: "backslash-in-authority" }],
  ["\\/b.example", { fault: "backslash-in-authority" }],
  ["\\\\b.example", { fault: "backslash-in-authority" }],
])("the Location %j leads to %j", (location, next) => {
  expect(redirectUrl(location, "https://a.example/x/y")).toEqual(next);
});
