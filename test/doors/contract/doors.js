// Every way out, behind one signature: (guard, url) gives the body, or throws an error with the refusal's `code`.
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { Client, InMemoryTransport } from "@modelcontextprotocol/client";
import axios from "axios";
import got from "got";
import nodeFetch from "node-fetch";
import { request as undiciRequest } from "undici";
import WebSocket from "ws";
import { startProxy } from "../../../src/doors/proxy/index.js";
import { createMcpServer } from "../../../src/tools/mcp/index.js";
import { readPage } from "../../../src/tools/reader/index.js";
import { runProgram } from "../../support/cli.js";
import { available } from "../../support/programs.js";
import { hasChromium, PLAYWRIGHT, PUPPETEER, textOf } from "../browser/drivers.js";

const agentFor = (guard, url) => (/^(https|wss):/.test(url) ? guard.httpsAgent : guard.httpAgent);

export function nodeGet(guard, url, options) {
  return new Promise((resolve, reject) => {
    const client = url.startsWith("https:") ? https : http;
    client
      .get(url, { agent: agentFor(guard, url), ...options }, (response) => resolve(text(response)))
      .on("error", reject);
  });
}

/** For a door that reports a refusal as text. */
const refusalIn = (report, pattern) => Object.assign(new Error(report), { code: pattern.exec(report)?.[1] });

async function curlThroughProxy(guard, url) {
  const proxy = await startProxy({ guard });
  const args = ["-sSfLg", "--proxy", proxy.url, "--cacert", process.env.TEST_TLS_CERT, "--dump-header", "-", url];
  const { status, stdout } = await runProgram("curl", args).finally(() => proxy.close());
  if (status !== 0) throw refusalIn(stdout, /^Proxy-Status: .*details="(.*)"/m);
  return stdout.split("\r\n\r\n").at(-1);
}

async function mcpFetch(guard, url) {
  const [clientSide, serverSide] = InMemoryTransport.createLinkedPair();
  const client = new Client({ name: "contract", version: "1" });
  await createMcpServer({ guard, ignoreRobotsTxt: true }).connect(serverSide);
  await client.connect(clientSide);
  const { isError, content } = await client
    .callTool({ name: "fetch", arguments: { url } })
    .finally(() => client.close());
  if (isError) throw refusalIn(content[0].text, /^Refused \((.*?)\)/);
  return content[0].text.split("\n").at(-1);
}

// Each starts a browser, which is slow and opens connections ahead of need. The browser's own tests cover both schemes.
const browserDoor = ({ name, launch }) => ({
  name,
  schemes: ["https"],
  keepsAlive: false,
  connectsOnce: false,
  async get(guard, url) {
    const browser = await launch({ guard });
    try {
      const page = await browser.newPage();
      await page.goto(url);
      return await textOf(page);
    } finally {
      await browser.close();
    }
  },
});

export const DOORS = [
  { name: "guard.fetch", get: async (guard, url) => (await guard.fetch(url)).text() },
  { name: "built-in fetch", get: async (guard, url) => (await fetch(url, { dispatcher: guard.dispatcher })).text() },
  {
    name: "undici",
    followsRedirects: false,
    get: async (guard, url) => (await undiciRequest(url, { dispatcher: guard.dispatcher })).body.text(),
  },
  { name: "node:http(s)", followsRedirects: false, get: nodeGet },
  {
    name: "axios",
    get: async ({ httpAgent, httpsAgent }, url) => (await axios.get(url, { httpAgent, httpsAgent, proxy: false })).data,
  },
  {
    name: "got",
    get: (guard, url) =>
      got(url, { agent: { http: guard.httpAgent, https: guard.httpsAgent }, retry: { limit: 0 } }).text(),
  },
  {
    name: "node-fetch",
    get: async (guard, url) => (await nodeFetch(url, { agent: (next) => agentFor(guard, next.href) })).text(),
  },
  {
    name: "ws",
    keepsAlive: false,
    followsRedirects: false,
    get: (guard, url) =>
      new Promise((resolve, reject) => {
        const socket = new WebSocket(url.replace("http", "ws"), { agent: agentFor(guard, url) });
        socket.on("error", reject).on("message", (message) => resolve(String(message)));
      }),
  },
  { name: "readPage", get: async (guard, url) => (await readPage(url, { guard })).content },
  { name: "the MCP server", throwsRefusal: false, get: mcpFetch },
  ...(available("curl", "curl")
    ? [{ name: "the proxy", throwsRefusal: false, keepsAlive: false, get: curlThroughProxy }]
    : []),
  ...(hasChromium ? [PLAYWRIGHT, PUPPETEER].map(browserDoor) : []),
];
