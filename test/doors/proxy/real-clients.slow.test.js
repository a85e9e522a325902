import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { runProgram, tempFile } from "../../support/cli.js";
import { available } from "../../support/programs.js";
import { ALLOWED, FORBIDDEN } from "../../support/servers.js";
import { proxyWith, site } from "./support.js";

const PYTHON = "/usr/bin/python3";
const URLLIB3 = `import os, sys, urllib3
proxy = urllib3.util.parse_url(os.environ["https_proxy"])
headers = urllib3.make_headers(proxy_basic_auth=proxy.auth)
http = urllib3.ProxyManager(proxy.url, proxy_headers=headers, ca_certs=os.environ["SSL_CERT_FILE"], retries=False)
print(http.request("GET", sys.argv[1]).data.decode())`;
const HTTPX = "import httpx, sys; print(httpx.get(sys.argv[1], timeout=60).text)";
const NODE = `const dispatcher = new (require("undici").EnvHttpProxyAgent)();
fetch(process.argv[1], { dispatcher }).then((response) => response.text()).then(console.log)`;

const CLIENTS = [
  ["curl", available("curl", "curl"), ["curl", "-sS", "--globoff"]],
  ["urllib3", available("urllib3", PYTHON, ["-c", "import urllib3"]), [PYTHON, "-c", URLLIB3]],
  ["httpx", available("httpx", PYTHON, ["-c", "import httpx"]), [PYTHON, "-c", HTTPX]],
  ["git", available("git", "git"), ["git", "ls-remote"]],
  ["Node", true, [process.execPath, "-e", NODE]],
];

/** Serves a repository with the branch `reached`, and that word for any other path. */
function repository() {
  const folder = dirname(tempFile("empty", ""));
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd: folder });
  git("init", "-q", "-b", "reached");
  git("commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "First");
  git("update-server-info");
  return async ({ url }, response) =>
    response.end(await readFile(join(folder, ".git", url.split("?")[0])).catch(() => "reached"));
}

async function runThrough(policy, [command, ...args]) {
  const events = [];
  const proxy = await proxyWith(policy, {
    clients: { agent: { password: "pw" } },
    onEvent: (event) => events.push(event),
  });
  const [address, ca] = [proxy.url.replace("//", "//agent:pw@"), process.env.TEST_TLS_CERT];
  const trust = { SSL_CERT_FILE: ca, CURL_CA_BUNDLE: ca, GIT_SSL_CAINFO: ca };
  const env = { http_proxy: address, https_proxy: address, GIT_TERMINAL_PROMPT: "0", ...trust };
  return { events, run: (url) => runProgram(command, [...args, url], { env }) };
}

for (const [name, isAvailable, command] of CLIENTS) {
  describe.skipIf(!isAvailable).each([
    ["HTTP", false],
    ["HTTPS", true],
  ])(`${name} over %s`, (_, tls) => {
    test("reaches an allowed site", async () => {
      const [origin, client] = [await site(repository(), { tls }), await runThrough({}, command)];
      expect(await client.run(origin.url("/", "allowed.test"))).toMatchObject({
        status: 0,
        stdout: expect.stringContaining("reached"),
      });
      expect(client.events).toContainEqual(expect.objectContaining({ client: "agent", outcome: "allowed" }));
    });

    test("never reaches a forbidden site, however it is spelled", async () => {
      const forbidden = await site(repository(), { tls, host: FORBIDDEN });
      const { port } = forbidden;
      const client = await runThrough({}, command);
      const spellings = [`${FORBIDDEN}:${port}\\@${ALLOWED}`, `${ALLOWED}:${port}\\@${FORBIDDEN}`, "%31%32%37.0.0.3"];
      for (const host of [FORBIDDEN, ...spellings]) await client.run(forbidden.url("/", host));
      expect(client.events).toContainEqual(expect.objectContaining({ code: "private-address" }));
      expect(forbidden.connections).toBe(0);

      const control = await runThrough({ allowPrivate: [FORBIDDEN] }, command);
      expect((await control.run(forbidden.url())).stdout).toContain("reached");
    }, 90_000);
  });
}
