import { expect, test } from "vitest";
import { ConfigError, createGuard } from "../../../src/index.js";
import { scanCode } from "../../../src/tools/scan/index.js";
import { MAX_SCRIPT_LENGTH } from "../../../src/tools/scan/limits.js";
import { answering } from "../../support/cases.js";

const URL = "http://169.254.169.254/";

const places = async (source, language) =>
  (await scanCode(source, { language, floor: true })).map(({ line, column }) => `${line}:${column}`);

test("a finding has its place and its reason, and nothing of the URL but its host", async () => {
  expect(await scanCode('\nawait fetch("http://localhost:3000/secret?secret");', { language: "typescript" })).toEqual([
    {
      line: 2,
      column: 14,
      code: "private-address",
      message: "localhost:3000 leads to this machine or to an address that is not public.",
      hint: expect.stringContaining("localhost:3000"),
    },
  ]);
  expect(JSON.stringify(await scanCode('"http://user:secret@localhost/"'))).toMatch(/^(?!.*secret).*userinfo/);
});

test.each([
  ["python", `a\r\nb\rc = """\n  \\x41 ${URL}"""`, ["4:8"]],
  ["python", `\ufeff"${URL}"`, ["1:2"]],
  ["javascript", `f("see " +\n  "${URL}", \`\${g("${URL}")}\`)`, ["2:4", "2:36"]],
  ["javascript", `eval("\\n\\tf('http://169.254.' + '169.254')")`, ["1:14"]],
  ["shell", "ls\nsh -c 'curl  169.254.169.254'", ["2:14"]],
  ["shell", `cat <<EOF\n$HOME\n ${URL}\nEOF`, ["3:2"]],
])("each URL is reported once, where it starts: %s %j", async (language, source, expected) => {
  expect(await places(source, language)).toEqual(expected);
});

test("without a language, the #! line decides", async () => {
  expect(await places(`#!/usr/bin/env python3\n# "${URL}"`)).toEqual([]);
  expect(await places(`\n# "${URL}"`)).toEqual(["2:4"]);
});

test("a scan sends no DNS query, and reports its refusals to the operator", async () => {
  const resolver = answering(["169.254.169.254"]);
  const decisions = [];
  const guard = createGuard({ resolver, onDecision: (decision) => decisions.push(decision) });
  for (const floor of [true, false])
    expect(await scanCode("curl a.example https://b.example", { guard, floor })).toEqual([]);
  expect(resolver.asked).toEqual([]);
  await scanCode(`curl ${URL}`, { guard, language: "shell" });
  expect(decisions).toMatchObject([{ door: "scan", outcome: "refused", code: "metadata" }]);
  await guard.check("https://a.example/");
  expect(resolver.asked).toEqual(["a.example"]);
});

test("a script past the limit is refused, and one at the limit is read to its end", async () => {
  const script = `"${URL}"`.padStart(MAX_SCRIPT_LENGTH);
  expect(await scanCode(script, { language: "python" })).toMatchObject([{ code: "metadata" }]);
  expect(await scanCode(`${script} `, { language: "python" })).toMatchObject([{ code: "script-too-long" }]);
});

test.each([
  ["shell", "$("],
  ["shell", "${a:-"],
  ["shell", "cat <<A\n$("],
  ["python", 'f"{'],
  ["javascript", "`${"],
])("%s that nests %j without end is refused", async (language, opener) => {
  expect(await scanCode(opener.repeat(20_000), { language })).toMatchObject([{ code: "script-too-complex" }]);
  expect(await scanCode(opener.repeat(5), { language })).toEqual([]);
});

test("a token that is too much for the tokenizer is refused, not thrown", async () => {
  const findings = await scanCode(`/*${"*a".repeat(8_000_000)}*/ "${URL}"`, { language: "javascript" });
  // How much a pattern can take is up to the engine. Either way the script does not pass.
  expect(findings.map(({ code }) => code).join()).toMatch(/^(?:script-too-complex|metadata)$/);
});

test("placeholders without end hide no host, and long text after a URL is no fault", async () => {
  const scan = (source) => scanCode(source, { language: "python", floor: true });
  expect(await scan(`"http://${"%s".repeat(50_000)}@169.254.169.254/"`)).toMatchObject([{ code: "metadata" }]);
  expect(await scan(`"http://${"%s".repeat(100_000)}169.254.169.254/"`)).toMatchObject([{ code: "url-too-long" }]);
  expect(await scan(`"http://localhost ${"%s ".repeat(100_000)}"`)).toEqual([]);
});

test("code in strings is followed through many layers, and refused past the limit", async () => {
  const wrapped = (layers) =>
    layers === 0 ? 'f("http://169.254." + "169.254")' : `eval(${JSON.stringify(wrapped(layers - 1))})`;
  expect(await scanCode(wrapped(6), { language: "javascript", floor: true })).toMatchObject([{ code: "metadata" }]);
  expect(await scanCode(wrapped(14), { language: "javascript" })).toContainEqual(
    expect.objectContaining({ code: "script-too-complex" }),
  );
});

test.each([
  [undefined, {}, /source/],
  ["", { language: "ruby" }, /language: must be/],
  ["", { flor: true }, /Did you mean "floor"/],
  ["", { floor: "yes" }, /floor: must be/],
  ["", { guard: {} }, /guard/],
])("bad arguments are a ConfigError: %j %j", async (source, options, message) => {
  const error = await scanCode(source, options).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ConfigError);
  expect(error.message).toMatch(message);
});
