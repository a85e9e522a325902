// Real clients, imported before the guard is installed and given nothing but an address.
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { connect as connectHttp2, createServer as createHttp2Server, createSecureServer } from "node:http2";
import { createServer } from "node:net";
import { setTimeout } from "node:timers/promises";
import Anthropic from "@anthropic-ai/sdk";
import { ListBucketsCommand, S3Client } from "@aws-sdk/client-s3";
import grpc from "@grpc/grpc-js";
import { Client as McpClient, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import axios from "axios";
import got from "got";
import Redis from "ioredis";
import OpenAI from "openai";
import pg from "pg";
import { expect, test } from "vitest";
import WebSocket, { WebSocketServer } from "ws";
import { isRefusal } from "../../../src/index.js";
import { ALLOWED, certificate, FORBIDDEN } from "../../support/servers.js";
import { failureOf, guardWith, install, startPair } from "./support.js";

const replying =
  (body, type = "application/json") =>
  (request, response) =>
    request.resume().on("end", () => response.writeHead(200, { "content-type": type }).end(body));
const http =
  (...reply) =>
  () =>
    createHttpServer(replying(...reply));
const http2 = () => createSecureServer({ ...certificate(), allowHTTP1: true }, replying('"ok"'));

const mcp = () =>
  createHttpServer(async (request, response) => {
    const { id, method } = JSON.parse((await request.toArray()).join("") || "{}");
    if (id === undefined) return response.writeHead(request.method === "POST" ? 202 : 405).end();
    const result = { protocolVersion: "2025-06-18", capabilities: {}, serverInfo: { name: "ok", version: "1" } };
    const reply = method === "initialize" ? { result } : { error: { code: -32_601, message: "No such method" } };
    response
      .writeHead(200, { "content-type": "application/json" })
      .end(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
  });

function webSockets() {
  const server = createHttpServer();
  new WebSocketServer({ server }).on("connection", (socket) => socket.send("ok", () => socket.close()));
  return server;
}

const grpcServer = () =>
  createHttp2Server().on("stream", (stream) => {
    stream.resume().respond({ "content-type": "application/grpc" }, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" })).end("\0\0\0\0\x02ok");
  });

/** Says "authenticated" and "ready" to a start-up message. */
const postgres = () =>
  createServer((socket) => socket.once("data", () => socket.write("R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I")));
const redis = () =>
  createServer((socket) =>
    socket.on("data", (bytes) => socket.write("+ok\r\n".repeat(String(bytes).match(/^\*\d/gm).length))),
  );

async function usePostgres(options) {
  const client = new pg.Client({ user: "u", ...options });
  await client.connect();
  await client.end();
  return "ok";
}

const noRetry = (at) => ({ baseURL: `http://${at}`, apiKey: "none", maxRetries: 0 });
const credentials = { accessKeyId: "a", secretAccessKey: "b" };

const CLIENTS = {
  fetch: [http('"ok"'), async (at) => (await fetch(`http://${at}`)).json()],
  openai: [http('{"id":"ok"}'), async (at) => (await new OpenAI(noRetry(at)).models.retrieve("m")).id],
  Anthropic: [http('{"id":"ok"}'), async (at) => (await new Anthropic(noRetry(at)).models.retrieve("m")).id],
  MCP: [
    mcp,
    async (at) => {
      const client = new McpClient({ name: "test", version: "1" });
      await client.connect(new StreamableHTTPClientTransport(new URL(`http://${at}/mcp`)));
      const { name } = client.getServerVersion();
      await client.close();
      return name;
    },
  ],
  S3: [
    http("<ListAllMyBucketsResult><Owner><ID>ok</ID></Owner></ListAllMyBucketsResult>", "text/xml"),
    async (at) => {
      const client = new S3Client({ endpoint: `http://${at}`, region: "x", credentials, maxAttempts: 1 });
      return (await client.send(new ListBucketsCommand({})).finally(() => client.destroy())).Owner.ID;
    },
  ],
  "axios with HTTP/2": [http2, async (at) => (await axios.get(`https://${at}`, { httpVersion: 2 })).data],
  got: [http('"ok"'), (at) => got(`http://${at}`, { retry: { limit: 0 } }).json()],
  "got with HTTP/2": [http2, (at) => got(`https://${at}`, { http2: true, retry: { limit: 0 } }).json()],
  "node:http2": [
    http2,
    async (at) => {
      const session = connectHttp2(`https://${at}`);
      await once(session, "connect");
      return JSON.parse(
        await session
          .request()
          .toArray()
          .finally(() => session.close()),
      );
    },
  ],
  ws: [webSockets, async (at) => String((await once(new WebSocket(`ws://${at}`), "message"))[0])],
  "grpc-js": [
    grpcServer,
    (at) => {
      const client = new grpc.Client(`ipv4:${at}`, grpc.credentials.createInsecure(), {
        "grpc.use_local_subchannel_pool": 1,
      });
      return new Promise((resolve, reject) =>
        client.makeUnaryRequest("/a/b", Buffer.from, String, "", (error, reply) =>
          error ? reject(error) : resolve(reply),
        ),
      ).finally(() => client.close());
    },
  ],
  pg: [postgres, (_, host, port) => usePostgres({ host, port })],
  ioredis: [
    redis,
    async (_, host, port) => {
      const client = new Redis({ host, port, protocol: 2, enableReadyCheck: false, retryStrategy: null });
      await once(client, "ready");
      return client.get("key").finally(() => client.disconnect());
    },
  ],
};

test.each(Object.keys(CLIENTS))("%s reaches what is allowed, and its refusal is found", async (name) => {
  const [makeServer, client] = CLIENTS[name];
  const { forbidden, port } = await startPair(makeServer);
  const use = (host) => client(`${host}:${port}`, host, port);
  // grpc-js looks names up by itself.
  const [good, bad] =
    name === "grpc-js"
      ? [[ALLOWED], [FORBIDDEN]]
      : [
          [ALLOWED, "allowed.test"],
          [FORBIDDEN, "forbidden.test"],
        ];
  const undo = install();
  for (const host of good) expect(await use(host)).toBe("ok");
  for (const host of bad) expect(await failureOf(use(host))).toSatisfy(isRefusal);
  expect(forbidden.connections).toBe(0);
  // A client may still be connecting in the background, and only the guard knows these names.
  await setTimeout(100);
  undo();
  expect(await use(FORBIDDEN)).toBe("ok");
});

test("pg takes the socket of guard.connect as its stream", async () => {
  const { allowed, port } = await startPair(postgres);
  const socket = await guardWith().connect({ host: "allowed.test", port });
  expect([await usePostgres({ stream: () => socket }), allowed.connections]).toEqual(["ok", 1]);
});
