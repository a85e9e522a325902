import fc from "fast-check";
import { expect, test } from "vitest";
import { ResponseReader } from "../../../../src/doors/proxy/http/response-reader.js";
import { runs } from "../../../support/fuzz.js";

/** Reads a response in pieces of that size, through one buffer that is overwritten as the proxy's is. */
function read(text, size, method = "GET") {
  const result = { statuses: [], body: "" };
  const bytes = Buffer.from(text, "latin1");
  let offset = 0;
  const listener = {
    onHead: ({ status }) => result.statuses.push(status),
    onBody: (piece) => Object.assign(result, { body: result.body + piece.toString("latin1") }),
    onEnd: ({ headers, keepAlive }, rest) =>
      Object.assign(result, { headers, keepAlive, rest: rest.toString("latin1") + text.slice(offset) }),
    onFault: (fault) => Object.assign(result, { fault, body: undefined }),
  };
  const reader = new ResponseReader(listener, method, 200);
  while (offset < bytes.length) {
    const piece = Buffer.from(bytes.subarray(offset, offset + size));
    offset += size;
    for (let taken = 0; taken < piece.length; ) taken += reader.read(piece.subarray(taken));
    piece.fill(0);
  }
  reader.finish();
  return result;
}

const OK = "HTTP/1.1 200 OK\r\n";
const CHUNKED = `${OK}Transfer-Encoding: Chunked\r\n\r\n`;
const BAD = { fault: "bad-response" };

const CASES = [
  [`${OK}Content-Length: 2\r\n\r\nhiX`, { body: "hi", rest: "X", keepAlive: true }],
  [`${OK}Content-Length: 2\r\ncontent-length: 02\r\n\r\nhi`, { body: "hi", rest: "" }],
  [`${CHUNKED}02;a=b\r\nhi\r\nA \r\n0123456789\r\n0\r\nT: 1\r\n\r\nX`, { body: "hi0123456789", rest: "X" }],
  [`${CHUNKED}${"1\r\nx\r\n".repeat(99)}0\r\n\r\n`, { body: "x".repeat(99), rest: "" }],
  ["HTTP/1.0 200\nA:b \n\nall of it", { body: "all of it", headers: ["A", "b"], keepAlive: false }],
  [
    `${OK}A: b\r\n\t c\r\nConnection: x, Close\r\n\r\n`,
    { headers: ["A", "b c", "Connection", "x, Close"], keepAlive: false },
  ],
  ["HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 204 None\r\n\r\nX", { statuses: [100, 204], body: "", rest: "X" }],
  ["HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", { body: "", rest: "" }],
  [`${OK}Content-Length: 2\r\nContent-Length: 3\r\n\r\n`, BAD],
  [`${OK}Content-Length: -1\r\n\r\n`, BAD],
  [`${OK}Content-Length: 1e1\r\n\r\n`, BAD],
  [`${OK}Content-Length : 1\r\n\r\n`, BAD],
  [`${OK}Transfer-Encoding\t: chunked\r\n\r\n`, BAD],
  [`${OK}Transfer-Encoding: gzip, chunked\r\n\r\n`, BAD],
  ["HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", BAD],
  [`${OK}A: b\rProxy-Status: samehost\r\n\r\n`, BAD],
  [`${OK} A: b\r\n\r\n`, BAD],
  [`${OK}A: \0\r\n\r\n`, BAD],
  [`${CHUNKED}0x2\r\nhi\r\n`, BAD],
  [`${CHUNKED}2\r\nhiX\r\n`, BAD],
  [`${CHUNKED}ffffffffffffffff\r\n`, BAD],
  [`${CHUNKED}0\r\n${"T: 1\r\n".repeat(99)}`, BAD],
  ["HTTP/1.1 103 Again\r\n\r\n".repeat(99), { fault: "response-headers-too-large" }],
  [`${OK}Content-Length: 3\r\n\r\nhi`, { fault: "no-response" }],
  [`${CHUNKED}0\r\n`, { fault: "no-response" }],
];

test.each(CASES)("reads %j however it is split", (text, expected) => {
  for (const size of [1, 2, 3, 7, 1000]) expect(read(text, size)).toMatchObject(expected);
});

test("expects no body after HEAD", () => {
  expect(read(`${OK}Content-Length: 5\r\n\r\n`, 9, "HEAD")).toMatchObject({ body: "", rest: "" });
});

test("a damaged response ends one way, whatever the split", () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom(..."\r\n\t :;,01f\0\xff", "", "\r\n")));
  const property = fc.property(
    fc.constantFrom(...CASES),
    damage,
    fc.integer({ min: 1, max: 9 }),
    ([original], edits, size) => {
      let text = original;
      for (const [at, cut, added] of edits)
        text = text.slice(0, at % text.length) + added + text.slice((at % text.length) + cut);
      const whole = read(text, 10_000);
      expect(read(text, size)).toEqual(whole);
      expect("fault" in whole).not.toBe("rest" in whole);
      expect(whole.headers?.join("") ?? "").not.toMatch(/[\0\r\n]/);
    },
  );
  fc.assert(property, runs(1000));
});
