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

/** For a client that knows nothing of the guard. */
async function installed(guard, use) {
  const undo = guard.install();
  try {
    return await use();
  } finally {
    undo();
  }
}

async function overOwnSocket(guard, url) {
  const { protocol, hostname, port } = new URL(url);
  const socket = await guard.connect({ host: hostname, port, tls: protocol === "https:" });
  return (await text(socket.end("GET / HTTP/1.0\r\n\r\n"))).split("\r\n\r\n")[1];
}

export const DOORS = [
  {
    name: "install()",
    keepsAlive: false,
    get: (guard, url) =>
      installed(
        guard,
        async () => (await axios.get(url, { httpAgent: new http.Agent(), httpsAgent: new https.Agent() })).data,
      ).catch((error) => Promise.reject(error.cause)),
  },
  { name: "guard.connect", keepsAlive: false, followsRedirects: false, get: overOwnSocket },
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
  { name: "readPage", keepsAlive: false, get: async (guard, url) => (await readPage(url, { guard })).content },
  { name: "the MCP server", throwsRefusal: false, keepsAlive: false, get: mcpFetch },
  ...(available("curl", "curl")
    ? [{ name: "the proxy", throwsRefusal: false, keepsAlive: false, get: curlThroughProxy }]
    : []),
];
