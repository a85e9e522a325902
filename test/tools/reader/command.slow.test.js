import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { CLI, runProgram, samehost } from "../../support/cli.js";
import { available } from "../../support/programs.js";
import { ALLOWED, FORBIDDEN } from "../../support/servers.js";
import { endless, html, redirect, send, serve, slowPage, status } from "./support.js";

const FETCH = ["fetch", "--allow-private", ALLOWED];
const ESCAPES = "a\x1b]52;c;eA==\x07b\x9b2Jc\u202ed";
const OBEYED = /[\x07\x1b\x9b\u202e]/;

async function fetchFrom(handler, ...flags) {
  const site = await serve({ "/": handler });
  return { site, ...(await samehost([...FETCH, ...flags, site.url()])) };
}

test("a page is printed with its title and URL", async () => {
  const { site, ...result } = await fetchFrom(html("<title>Tides</title><h1>Tides</h1><p>High <b>water</b>"));
  expect(result).toMatchObject({
    status: 0,
    stderr: "",
    stdout: `# Tides\n\nSource: ${site.url()}\n\nHigh **water**\n`,
  });
});

test("JSON is printed with nothing around it", async () => {
  expect((await fetchFrom(send("application/json", '{\r\n"a": 1}'))).stdout).toBe('{\n"a": 1}\n');
});

test("a page with no text says so", async () => {
  expect((await fetchFrom(html("<script>app()</script>"))).stdout).toContain("The page has no text");
});

test.each([
  ["HTML", html(`<title>${ESCAPES}</title><p>&#27;${ESCAPES}<pre>${ESCAPES}</pre>`)],
  ["text", send("text/plain", ESCAPES)],
])("%s cannot carry an escape sequence", async (_, handler) => {
  const { stdout } = await fetchFrom(handler);
  expect(stdout).toContain("2Jc");
  expect(stdout).not.toMatch(OBEYED);
});

test("--json escapes what a terminal would obey, and loses nothing", async () => {
  const { site, stdout } = await fetchFrom(send("text/plain", ESCAPES), "--json");
  expect(stdout).not.toMatch(OBEYED);
  expect(JSON.parse(stdout)).toEqual({
    url: site.url(),
    title: "",
    content: ESCAPES,
    format: "text",
    contentType: "text/plain",
  });
});

test("--raw streams the exact bytes to a pipe", async () => {
  const bytes = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
  let open;
  const site = await serve({
    "/": (_, response) => {
      open = response;
      response.writeHead(200, { "content-type": "image/png" }).write(bytes);
    },
  });
  const { stdout } = spawn(process.execPath, [CLI, ...FETCH, "--raw", site.url()]);
  await once(stdout, "readable");
  open.end(bytes);
  expect(await buffer(stdout)).toEqual(Buffer.concat([bytes, bytes]));
});

test.runIf(available("script from util-linux", "script"))(
  "--raw to a terminal carries no escape sequence",
  async () => {
    const site = await serve({ "/": send("text/plain", ESCAPES) });
    const command = [process.execPath, CLI, ...FETCH, "--raw", site.url()].map((word) => `'${word}'`).join(" ");
    const { stdout } = await runProgram("script", ["-qec", command, "/dev/null"]);
    expect(stdout).toContain("2Jc");
    expect(stdout).not.toMatch(OBEYED);
  },
);

test.each([
  ["an error status", status(404), [], 3, "status 404 (Not Found)"],
  ["an error status with --raw", status(500), ["--raw"], 3, "status 500"],
  ["a refused redirect", redirect(`http://${FORBIDDEN}:8080/`), [], 1, "refused (private-address)"],
  ["an image", send("image/png", "x"), [], 3, "binary data (image/png)"],
  ["an endless body with --raw", endless("abc", 1), ["--raw", "--max-bytes", "100"], 3, "limit of 100 bytes"],
  ["a dripping body with --raw", endless("a", 20), ["--raw", "--timeout-ms", "300"], 3, "within 0.3 s"],
  ["a bad limit", html(""), ["--max-bytes", "1MB"], 2, "--max-bytes: must be a whole number"],
])("%s", async (_, handler, flags, exit, message) => {
  expect(await fetchFrom(handler, ...flags)).toMatchObject({ status: exit, stderr: expect.stringContaining(message) });
});

test("--user-agent is sent", async () => {
  const { site } = await fetchFrom(send("text/plain", ""), "--user-agent", "MyBot/2");
  expect(site.requests[0].headers["user-agent"]).toBe("MyBot/2");
});

test.runIf(process.platform === "linux")("a worker gets few variables, and dies with its parent", async () => {
  const site = await serve({ "/": html(slowPage()) });
  const env = { ...process.env, TOKEN: "secret", LD_LIBRARY_PATH: `${process.env.LD_LIBRARY_PATH ?? ""}:/opt/lib` };
  const parent = spawn(process.execPath, [CLI, ...FETCH, site.url()], { env });
  const proc = (path) => readFileSync(`/proc/${path}`, "utf8").trim();
  const worker = () => proc(`${parent.pid}/task/${parent.pid}/children`);
  const cpuTicks = (pid) => Number(proc(`${pid}/stat`).split(" ")[13]);
  await expect.poll(() => cpuTicks(worker() || "none"), { timeout: 20_000 }).toBeGreaterThan(60);
  const pid = worker();
  const variables = proc(`${pid}/environ`);
  parent.kill("SIGKILL");
  expect(variables).toContain("/opt/lib");
  expect(variables).not.toContain("TOKEN");
  const isRunning = () => {
    try {
      return !proc(`${pid}/stat`).includes(") Z ");
    } catch {
      return false;
    }
  };
  await expect.poll(isRunning, { timeout: 8000 }).toBe(false);
});
