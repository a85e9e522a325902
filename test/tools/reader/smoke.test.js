import { expect, onTestFinished, test } from "vitest";
import { samehost } from "../../support/cli.js";
import { ALLOWED } from "../../support/servers.js";
import { connect } from "../mcp/support.js";
import { html, serve } from "./support.js";

const PAGE = html("<title>Tides</title><p><b>High</b> water");

test("samehost fetch prints a page, and does not wait for its idle worker", async () => {
  const site = await serve({ "/": PAGE });
  expect(await samehost(["fetch", "--allow-private", ALLOWED, site.url()])).toMatchObject({
    status: 0,
    stdout: `# Tides\n\nSource: ${site.url()}\n\n**High** water\n`,
  });
});

test("samehost mcp serves a page", async () => {
  const [site, client] = await Promise.all([serve({ "/": PAGE }), connect()]);
  onTestFinished(() => client.close());
  expect((await client.read(site.url())).text).toBe(`Contents of ${site.url()}:\n# Tides\n\n**High** water`);
});
