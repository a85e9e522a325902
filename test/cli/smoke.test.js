// The commands whose other tests are all in the slow tier.
import { describe, expect, test } from "vitest";
import { ask, codeOf, proxyCommand, site, statusOf } from "../doors/proxy/support.js";
import { canCapture, useWorld } from "../doors/run/world.js";
import { ALLOWED } from "../support/servers.js";

test("samehost proxy forwards an allowed request, and refuses and logs another", async () => {
  const [proxy, origin] = [await proxyCommand(["--allow-private", ALLOWED]), await site()];
  expect(statusOf(await ask(proxy, `GET ${origin.url()}`))).toBe(200);
  expect(codeOf(await ask(proxy, "CONNECT forbidden.test:443"))).toBe("private-address");
  await proxy.logged({ outcome: "refused", host: "forbidden.test" });
});

describe.skipIf(!canCapture)("samehost doctor", () => {
  const world = useWorld();

  test("finds that isolation and capture work", async () => {
    const { status, stdout } = await world.exec([...world.cli, "doctor"]);
    expect(stdout).toMatch(/^ok +isolation .*^ok +capture /ms);
    expect(status).toBe(0);
  });
});
