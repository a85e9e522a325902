import fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_ROBOTS_BYTES, parseRobots, productTokens, robotsAllow } from "../../../src/tools/mcp/robots-rules.js";
import { runs } from "../../support/fuzz.js";

const allows = (file, path, agent = "MyBot/1.0") =>
  robotsAllow(parseRobots(Buffer.from(file), productTokens(agent)), path);
const forAll = (...lines) => ["User-agent: *", ...lines].join("\n");

test.each([
  ["an empty file", "", "/a", true],
  ["an empty rule", forAll("Disallow:"), "/a", true],
  ["a prefix", forAll("Disallow: /a"), "/ab", false],
  ["another case", forAll("Disallow: /a"), "/A", true],
  ["the query", forAll("Disallow: /*?s="), "/a?s=1", false],
  ["the longer rule", forAll("Allow: /a", "Disallow: /a/b"), "/a/b", false],
  ["a tie", forAll("Disallow: /a", "Allow: /a"), "/a", true],
  ["an anchor that holds", forAll("Disallow: /*.gif$"), "/a.gif.gif", false],
  ["an anchor that fails", forAll("Disallow: /*.gif$"), "/a.gif?x", true],
  ["the home page alone", forAll("Disallow: /", "Allow: /$"), "/", true],
  ["robots.txt itself", forAll("Disallow: /"), "/robots.txt", true],
  ["a rule before any group", "Disallow: /\nUser-agent: *", "/a", true],
  ["another bot's group", "User-agent: Other\nDisallow: /", "/a", true],
  ["a name that only starts like ours", "User-agent: My\nUser-agent: MyBotNews\nDisallow: /", "/a", true],
  ["our group over *", forAll("Disallow: /", "User-agent: mybot", "Disallow: /b"), "/a", true],
  ["our empty group over *", forAll("Disallow: /", "User-agent: MYBOT"), "/a", true],
  [
    "two groups of ours",
    "User-agent: mybot\nDisallow: /b\nUser-agent: x\nAllow: /a\nUser-agent: mybot\nDisallow: /a",
    "/a",
    false,
  ],
  ["a shared group", "User-agent: mybot/2\n\nSitemap: /s.xml\nUser-agent: x\nDisallow: /a", "/a", false],
  ["comments, spaces and case", " USER-AGENT : * # all\n\tdisallow\t:\t/a \t# why", "/a", false],
  ["a byte-order mark and CRLF", "\ufeffUser-agent: *\r\nDisallow: /a\r\n", "/a", false],
  ["CR alone", "User-agent: *\rDisallow: /a\r", "/a", false],
  ["UTF-8", forAll("Disallow: /ツ"), "/%e3%83%84", false],
  ["UTF-8 that ends in 0xA0", forAll("Disallow: /à"), "/%C3%A9", true],
  ["an escaped letter in the rule", forAll("Disallow: /%62%61%7A"), "/baz", false],
  ["an escaped letter in the path", forAll("Disallow: /baz"), "/%62az", false],
  ["an escaped slash", forAll("Disallow: /a/b"), "/a%2Fb", true],
  ["a URL in the query", forAll("Disallow: /a?to=https%3A%2F%2Fb.test"), "/a?to=https://b.test", false],
  ["a literal * and $", forAll("Disallow: /a-%2A-%24"), "/a-*-$", false],
  ["%2A as no wildcard", forAll("Disallow: /a-%2A"), "/a-b", true],
])("%s", (_, file, path, expected) => expect(allows(file, path)).toBe(expected));

test("a bot's name is found inside a browser-like User-Agent", () => {
  expect(allows("User-agent: MyBot\nDisallow: /", "/a", "Mozilla/5.0 (compatible; MyBot/1.0; +https://bot.test)")).toBe(
    false,
  );
});

test("500 KiB are read, and a rule that the limit cuts is dropped", () => {
  const tail = "\nDisallow: /a\nDisallow: /";
  const file = `${forAll("#").padEnd(MAX_ROBOTS_BYTES - tail.length, "#")}${tail}private`;
  expect([allows(file, "/a"), allows(file, "/b")]).toEqual([false, true]);
});

test("patterns that would make a backtracking matcher run for ever get their answer", () => {
  const path = `/${"a".repeat(60_000)}`;
  for (const pattern of [
    `/${"*a".repeat(20_000)}*b`,
    `/*${"a".repeat(15_000)}b${"a".repeat(15_000)}`,
    `/${"*".repeat(400_000)}b$`,
  ]) {
    expect(allows(forAll(`Disallow: ${pattern}`), path)).toBe(true);
  }
  expect(allows(forAll(`Disallow: /${"*a".repeat(20_000)}$`), path)).toBe(false);
});

test("very many wildcard rules with a very long path disallow it unread", () => {
  const file = forAll(...Array(30_000).fill("Disallow: /*b"));
  expect([allows(file, `/${"a".repeat(100)}`), allows(file, `/${"a".repeat(16_000)}`)]).toEqual([true, false]);
});

const text = (...units) =>
  fc.string({ unit: fc.constantFrom(...units), maxLength: 12, size: "max" }).map((rest) => `/${rest}`);

test("the verdict is that of regular expressions, with the longest rule winning", () => {
  const pattern = fc.tuple(text("a", "a", "b", "*", "*"), fc.constantFrom("", "$")).map((parts) => parts.join(""));
  const rules = fc.array(fc.record({ allow: fc.boolean(), pattern }), { maxLength: 6 });
  const property = fc.property(rules, fc.array(text("a", "a", "b"), { minLength: 10 }), (list, paths) => {
    const file = forAll(...list.map(({ allow, pattern }) => `${allow ? "Allow" : "Disallow"}: ${pattern}`));
    for (const path of paths) {
      const [winner] = list
        .filter(({ pattern }) => new RegExp(`^${pattern.replace(/\*+/g, ".*")}`).test(path))
        .sort((a, b) => b.pattern.length - a.pattern.length || b.allow - a.allow);
      expect(allows(file, path)).toBe(winner?.allow ?? true);
    }
  });
  fc.assert(property, runs(200));
});

test("any path is disallowed by its own text, however either is escaped", () => {
  const escapeAll = (name) => Buffer.from(name).toString("hex").replace(/../g, "%$&");
  const property = fc.property(fc.stringMatching(/^[a-z0-9~_éàツ中-]{1,20}$/u), (name) => {
    for (const rule of [name, escapeAll(name)]) {
      for (const path of [encodeURI(name), escapeAll(name)])
        expect(allows(forAll(`Disallow: /${rule}$`), `/${path}`)).toBe(false);
    }
  });
  fc.assert(property, runs(200));
});

test("lines of rubbish change nothing", () => {
  const property = fc.property(fc.uint8Array({ maxLength: 300 }), (rubbish) => {
    const file = Buffer.concat([Buffer.from("User-agent: *\n"), rubbish, Buffer.from("\nDisallow: /a")]);
    expect([allows(file, "/a"), allows(file, "/b")]).toEqual([false, true]);
  });
  fc.assert(property, runs(200));
});
