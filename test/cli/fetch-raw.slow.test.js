import { afterAll, beforeAll, expect, test } from "vitest";
import { samehost } from "../support/cli.js";
import { ALLOWED, FORBIDDEN, startSite } from "../support/servers.js";

const BODY = "<p>exact\r\nbytes \x1b é</p>";
let site, forbidden;

beforeAll(async () => {
  forbidden = await startSite(undefined, { host: FORBIDDEN });
  site = await startSite((request, response) => {
    if (request.url === "/away") response.writeHead(302, { location: forbidden.url("/SECRET") });
    if (request.url === "/missing") response.writeHead(404);
    response.end(BODY);
  });
});
afterAll(() => Promise.all([site.close(), forbidden.close()]));

const fetchRaw = (url, ...flags) => samehost(["fetch", "--raw", "--allow-private", ALLOWED, ...flags, url]);

test("prints the body as it is", async () => {
  const result = await fetchRaw(site.url("/", "allowed.test"), `--resolve=allowed.test=${ALLOWED}`);
  expect(result).toMatchObject({ status: 0, stdout: BODY, stderr: "" });
});

test("exit 1 for a refusal, with a hint that works", async () => {
  const { status, stdout, stderr } = await fetchRaw(site.url("/away"));
  expect([status, stdout, forbidden.connections]).toEqual([1, "", 0]);
  expect(stderr).not.toContain("SECRET");
  expect((await fetchRaw(site.url("/away"), ...stderr.trim().split(" ").slice(-2))).status).toBe(0);
  expect(forbidden.connections).toBe(1);
});

test("exit 3 for a request that fails", async () => {
  const closed = await startSite();
  await closed.close();
  expect(await fetchRaw(closed.url())).toMatchObject({ status: 3, stderr: expect.stringContaining("ECONNREFUSED") });
  expect(await fetchRaw(site.url("/missing"))).toMatchObject({ status: 3, stderr: expect.stringContaining("404") });
});
