import { resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runProgram } from "../support/cli.js";
import { available } from "../support/programs.js";
import { ALLOWED, FORBIDDEN, startSite } from "../support/servers.js";

// Debian's own, which has Debian's libraries.
const PYTHON = "/usr/bin/python3";

test.runIf(available("Python with requests, httpx and aiohttp", PYTHON, ["-c", "import requests, httpx, aiohttp"]))(
  "the Python module passes its own tests, and lets nothing reach the forbidden sites",
  async () => {
    const allowed = await Promise.all([false, true].map((tls) => startSite(undefined, { tls })));
    const forbidden = await Promise.all(
      allowed.map(({ port }, index) => startSite(undefined, { host: FORBIDDEN, port, tls: index > 0 })),
    );
    onTestFinished(() => Promise.all([...allowed, ...forbidden].map((site) => site.close())));
    const env = {
      ALLOWED,
      FORBIDDEN,
      SITES: allowed.map((site) => site.url()).join(" "),
      SAMEHOST_RESOLVE: "a.example=93.184.215.14",
      SSL_CERT_FILE: process.env.TEST_TLS_CERT,
      PYTHONPATH: resolve("python"),
      PYTHONDONTWRITEBYTECODE: "1",
    };
    const { status, stderr } = await runProgram(PYTHON, ["-m", "unittest", "discover", "test/python"], { env });
    expect(status, stderr).toBe(0);
    expect(stderr).toMatch(/^Ran [1-9]\d* tests/m);
    expect(forbidden.map(({ connections }) => connections)).toEqual([0, 0]);

    const control = `import sys, test_samehost as t
with t.samehost.proxy("--allow-all-private") as proxy: print(t.with_requests(sys.argv[1], proxy))`;
    await runProgram(PYTHON, ["-c", control, forbidden[0].url()], { env, cwd: "test/python" });
    expect(forbidden[0].connections).toBe(1);
  },
  180_000,
);
