import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { endless, redirect, send, serve, status } from "../reader/support.js";
import { connect } from "./support.js";

const text = (body) => send("text/plain", body);
const page = text("the page");
const CLOSED = text("User-agent: *\nDisallow: /private");
const DISALLOWED = /^Not fetched \(robots-txt\).*\n.*fetch prompt/;

let client;
beforeAll(async () => {
  client = await connect();
});
afterAll(() => client.close());

test("a disallowed page is never asked for, and robots.txt is fetched once", async () => {
  const site = await serve({ "/robots.txt": CLOSED, "/private": page, "/open": page });
  const refused = await client.read(site.url("/private?secret#part"));
  expect(refused).toEqual({ isError: true, text: expect.stringMatching(DISALLOWED) });
  expect(refused.text).not.toMatch(/private|secret/);
  expect((await client.read(site.url("/open"))).text).toMatch(/the page$/);
  expect(site.paths()).toEqual(["/robots.txt", "/open"]);
});

test("the target of a redirect is held to its own site's rules", async () => {
  const target = await serve({ "/robots.txt": CLOSED, "/private": page });
  const site = await serve({ "/": redirect(target.url("/private")) });
  expect((await client.read(site.url())).text).toMatch(DISALLOWED);
  expect(target.paths()).toEqual(["/robots.txt"]);
});

test.each([
  ["401", status(401), /the page$/],
  ["403", status(403), /the page$/],
  ["404", status(404), /the page$/],
  ["a redirect loop", redirect("/robots.txt"), /the page$/],
  ["a redirect to rules", redirect("/rules"), DISALLOWED],
  ["an endless file", endless("User-agent: *\nDisallow: /\n".repeat(9000), 1), DISALLOWED],
  ["429", status(429), DISALLOWED],
  ["503", status(503), DISALLOWED],
  ["a reset", (request) => request.socket.destroy(), /^Failed \(network\)/],
])("a robots.txt that answers with %s", async (_, robots, expected) => {
  const site = await serve({ "/robots.txt": robots, "/rules": CLOSED, "/private": page });
  expect((await client.read(site.url("/private"))).text).toMatch(expected);
});

test("a server error is not remembered", async () => {
  const routes = { "/robots.txt": status(500), "/": page };
  const site = await serve(routes);
  expect((await client.read(site.url())).text).toContain("status 500");
  routes["/robots.txt"] = CLOSED;
  expect((await client.read(site.url())).text).toMatch(/the page$/);
});

test.each(["samehost", "ModelContextProtocol"])("a group for %s applies", async (name) => {
  const site = await serve({ "/robots.txt": text(`User-agent: ${name}\nDisallow: /`), "/": page });
  expect((await client.read(site.url())).text).toMatch(DISALLOWED);
});

test("the prompt does not ask robots.txt", async () => {
  const site = await serve({ "/robots.txt": CLOSED, "/private": page });
  const { messages } = await client.getPrompt({ name: "fetch", arguments: { url: site.url("/private") } });
  expect(messages).toEqual([{ role: "user", content: { type: "text", text: "the page" } }]);
  expect(site.requests).toMatchObject([{ headers: { "user-agent": expect.stringContaining("User-Specified") } }]);
});

test.each([
  [["--user-agent=MyBot/2.0"], ["/robots.txt"]],
  [["--user-agent=MyBot/2.0", "--ignore-robots-txt"], ["/"]],
])("%j asks for %j", async (flags, paths) => {
  const site = await serve({ "/robots.txt": text("User-agent: mybot\nDisallow: /"), "/": page });
  const own = await connect(flags);
  onTestFinished(() => own.close());
  await own.read(site.url());
  expect(site.paths()).toEqual(paths);
  expect(site.requests[0].headers["user-agent"]).toBe("MyBot/2.0");
});

test("a robots.txt that hangs ends at the deadline", async () => {
  const site = await serve({ "/robots.txt": () => {}, "/": page });
  const own = await connect(["--timeout-ms", "300"]);
  onTestFinished(() => own.close());
  expect((await own.read(site.url())).text).toMatch(/^Failed \(timeout\)/);
});
