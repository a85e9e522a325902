// Serves the connections that a listener accepts: plain requests, WebSocket upgrades and tunnels.
import { createServer, type IncomingMessage, type Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Admission } from "./admission/admission.js";
import { Exchange } from "./http/exchange.js";
import { formatHead } from "./http/headers.js";
import { Pool } from "./http/pool.js";
import { hasBody } from "./http/request-head.js";
import { type Connection, Connections } from "./inbound/connections.js";
import { dialFailure, failure, type Reply, sendReply } from "./inbound/replies.js";
import { type ParseError, targetFault } from "./inbound/unparsed.js";
import type { ProxyLimits } from "./limits.js";
import { dialOutbound } from "./relay/outbound.js";
import { reset, splice } from "./relay/splice.js";

const MAX_PIPELINED = 32;
const ESTABLISHED = Buffer.from("HTTP/1.1 200 Connection established\r\n\r\n");

/** Node closes at once after a last response, and a client that is still sending would get a reset in its place. */
function lingerIfLast(connection: Connection, response: ServerResponse): void {
  if (!response.shouldKeepAlive) connection.socket.destroySoon = () => connection.close();
}

export class Service {
  readonly admission: Admission;
  readonly limits: ProxyLimits;
  readonly connections: Connections;
  readonly pool = new Pool();
  /** While set, each response asks its client to reconnect, which takes it to another replica. */
  isDraining = false;
  readonly #parser: Server;
  readonly #sweeper: NodeJS.Timeout;

  constructor(admission: Admission, limits: ProxyLimits) {
    this.admission = admission;
    this.limits = limits;
    this.connections = new Connections(limits, (connection, reply) => this.#failAndClose(connection, reply));
    this.#parser = this.#createParser();
    const sweep = (): void => {
      this.connections.sweep();
      this.pool.sweep();
    };
    this.#sweeper = setInterval(sweep, Math.min(1000, limits.headersTimeoutMs / 4, limits.idleTimeoutMs / 4)).unref();
  }

  accept(socket: Socket): void {
    if (this.connections.accept(socket)) this.#parser.emit("connection", socket);
  }

  destroy(): void {
    clearInterval(this.#sweeper);
    this.connections.destroyAll();
    this.pool.sweep(0);
  }

  /** This server never listens, so Node's own deadlines do not run: `Connections` keeps them. */
  #createParser(): Server {
    const options = { maxHeaderSize: this.limits.maxHeaderBytes, insecureHTTPParser: false, requireHostHeader: false };
    const server = createServer(options);
    // Past `maxHeadersCount` Node would drop headers in silence, those that frame the body too.
    Object.assign(server, { keepAliveTimeout: 0, maxHeadersCount: 0, httpAllowHalfOpen: true });
    for (const event of ["request", "checkContinue", "checkExpectation"]) {
      server.on(event, (_: IncomingMessage, response: ServerResponse) => this.#onRequest(response));
    }
    return server
      .on("connect", (request, _, early: Buffer) => this.#onConnect(request, early))
      .on("upgrade", (request, _, early: Buffer) => this.#onUpgrade(request, early))
      .on("clientError", (error, socket) => this.#onParseError(error, socket as Socket));
  }

  #onRequest(response: ServerResponse): void {
    const { socket } = response.req;
    const connection = this.connections.of(socket);
    if (!connection?.isOpen || connection.requests >= MAX_PIPELINED) {
      socket.destroy();
      return;
    }
    connection.beginRequest();
    response.on("finish", () => connection.endRequest());
    if (hasBody(response.req)) response.prependListener("finish", () => lingerIfLast(connection, response));
    // Pipelined requests take turns, so that one client connection has one outbound connection.
    if (response.socket) void this.#forward(connection, response);
    else response.once("socket", () => process.nextTick(() => this.#forward(connection, response)));
  }

  async #forward(connection: Connection, response: ServerResponse, isUpgrade = false): Promise<void> {
    try {
      connection.response = response;
      const admitted = await this.admission.admit(response.req);
      if (!connection.isOpen) return;
      if ("route" in admitted) return new Exchange(this, connection, admitted, response, isUpgrade).start();
      // After a malformed request, nobody knows where the next one starts.
      if (this.isDraining || admitted.type === "http_request_error") response.shouldKeepAlive = false;
      sendReply(response, admitted);
    } catch {
      this.#failAndClose(connection, failure("internal-error"));
    }
  }

  /** Takes over a socket that Node's parser has let go. Bytes sent after the head stay unread until a tunnel is open. */
  #takeOver({ socket }: IncomingMessage, early: Buffer): Connection | undefined {
    const connection = this.connections.of(socket);
    // A tunnel's bytes must not mix with a response that is still on its way.
    if (!connection?.isOpen || connection.requests > 0) {
      socket.destroy();
      return undefined;
    }
    if (early.length > 0) socket.unshift(early);
    return connection;
  }

  #onConnect(request: IncomingMessage, early: Buffer): void {
    const connection = this.#takeOver(request, early);
    if (!connection) return;
    connection.beginRequest();
    this.#tunnel(connection, request).catch(() => this.#failAndClose(connection, failure("internal-error")));
  }

  async #tunnel(connection: Connection, request: IncomingMessage): Promise<void> {
    const admitted = await this.admission.admit(request);
    if (!("route" in admitted)) return connection.close(admitted);
    if (!connection.isOpen) return;
    try {
      const destination = await dialOutbound(admitted, connection.socket, this.limits.connectTimeoutMs);
      if (!connection.isOpen) return void destination.destroy();
      connection.socket.write(ESTABLISHED);
      splice(connection.socket, destination, this.limits);
    } catch (error) {
      if (connection.isOpen) connection.close(this.admission.fail(dialFailure(error), admitted.from, admitted.route));
    }
  }

  #onUpgrade(request: IncomingMessage, early: Buffer): void {
    const connection = this.#takeOver(request, early);
    if (!connection) return;
    const { socket } = connection;
    if (request.method !== "GET" || request.headers.upgrade?.toLowerCase() !== "websocket" || hasBody(request)) {
      // Any other offer, such as h2c, is declined by parsing the request again without it.
      const headers = request.rawHeaders.filter((_, index, all) => !/^upgrade$/i.test(all[index - (index % 2)] ?? ""));
      const head = formatHead(`${request.method} ${request.url} HTTP/${request.httpVersion}`, headers);
      socket.unshift(Buffer.from(head, "latin1"));
      this.#parser.emit("connection", socket);
      return;
    }
    connection.beginRequest();
    // Unless the destination switches protocols, this response is the connection's last.
    const response = new ServerResponse(request);
    response.shouldKeepAlive = false;
    response.assignSocket(socket);
    response.on("finish", () => connection.close());
    socket.on("drain", () => response.emit("drain"));
    void this.#forward(connection, response, true);
  }

  #onParseError(error: ParseError, socket: Socket): void {
    const connection = this.connections.of(socket);
    if (!connection || !error.code?.startsWith("HPE_")) {
      socket.destroy();
      return;
    }
    if (!connection.isOpen) return;
    if (connection.response?.req.complete) {
      // The fault lies after a whole request, which still gets its answer.
      connection.isOnLastRequest = true;
      return;
    }
    const fault = connection.requests === 0 && targetFault(error);
    if (fault) connection.close(this.admission.refuse(fault, { source: socket.remoteAddress }));
    else
      this.#failAndClose(
        connection,
        failure(error.code === "HPE_HEADER_OVERFLOW" ? "headers-too-large" : "bad-request"),
      );
  }

  #failAndClose(connection: Connection, reply: Reply): void {
    const { socket, requests, response } = connection;
    this.admission.fail(reply, { source: socket.remoteAddress });
    // The reply must not land inside another response, or be taken for the answer to an earlier request.
    const isOwnTurn = requests === 0 || (requests === 1 && !response?.headersSent && !response?.req.complete);
    if (isOwnTurn) connection.close(reply);
    else reset(socket);
  }
}
