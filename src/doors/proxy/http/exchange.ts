import type { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Admitted } from "../admission/admission.js";
import type { Connection } from "../inbound/connections.js";
import { dialFailure, failure, type Reply, sendReply } from "../inbound/replies.js";
import { dialOutbound, writeCopy } from "../relay/outbound.js";
import { reset, splice } from "../relay/splice.js";
import type { Service } from "../service.js";
import { endToEnd, formatHead } from "./headers.js";
import { Link, type LinkUser, poolKey } from "./pool.js";
import { hasBody, isChunked, requestHead } from "./request-head.js";
import type { ResponseHead } from "./response-head.js";
import { type ResponseFault, type ResponseListener, ResponseReader } from "./response-reader.js";

const IDEMPOTENT = new Set<string | undefined>(["GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"]);

/**
 * Whether the destination can be trusted to send nothing more. Some ignore a request's body and answer it as a
 * request, or send a body where none belongs, and the connection's next user would get that as a response.
 */
function leavesNothingBehind(request: IncomingMessage, { status, chunked, contentLength }: ResponseHead): boolean {
  if (hasBody(request) || request.method === "HEAD") return false;
  return (status !== 204 && status !== 304) || !(chunked || contentLength);
}

/** One plain HTTP request on its way to the destination, and the response on its way back. */
export class Exchange implements LinkUser, ResponseListener {
  readonly #service: Service;
  readonly #connection: Connection;
  readonly #admitted: Admitted;
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  readonly #isUpgrade: boolean;
  readonly #reader: ResponseReader;
  #link: Link | undefined;
  #mayRetry = false;
  #isHeadUnsent = false;
  #isOver = false;

  constructor(service: Service, connection: Connection, admitted: Admitted, response: ServerResponse, upgrade = false) {
    this.#service = service;
    this.#connection = connection;
    this.#admitted = admitted;
    this.#request = response.req;
    this.#response = response;
    this.#isUpgrade = upgrade;
    this.#reader = new ResponseReader(this, response.req.method, service.limits.maxHeaderBytes);
  }

  start(): void {
    this.#connection.onIdle = () => this.#fail(failure("response-timeout"));
    this.#response.on("close", () => this.#release()?.socket.destroy());
    const key = poolKey(this.#admitted.gate, this.#admitted.route);
    // A kept connection may be closing as we write, so only a request that can be sent again gets one.
    const isRepeatable = IDEMPOTENT.has(this.#request.method) && !hasBody(this.#request);
    const kept = isRepeatable ? this.#service.pool.take(key) : undefined;
    this.#mayRetry = kept !== undefined;
    if (kept) this.#send(kept);
    else this.#dial(key);
  }

  #dial(key: string): void {
    const tls = this.#admitted.route.target.scheme === "https";
    dialOutbound(this.#admitted, this.#connection.socket, this.#service.limits.connectTimeoutMs, tls)
      .then((socket) => (this.#isOver ? socket.destroy() : this.#send(new Link(socket, key))))
      .catch((error: unknown) => this.#fail(dialFailure(error)));
  }

  #send(link: Link): void {
    this.#link = link;
    link.user = this;
    link.socket.write(requestHead(this.#request, this.#admitted, this.#isUpgrade), "latin1");
    if (hasBody(this.#request)) this.#sendBody(link);
  }

  #sendBody(link: Link): void {
    link.expectUpload();
    const { socket } = link;
    const request = this.#request;
    const chunked = isChunked(request);
    request.on("data", (bytes: Buffer) => {
      if (this.#isOver || bytes.length === 0) return;
      socket.cork();
      if (chunked) socket.write(`${bytes.length.toString(16)}\r\n`);
      socket.write(bytes);
      if (chunked) socket.write("\r\n");
      socket.uncork();
      if (!socket.writableNeedDrain) return;
      request.pause();
      socket.once("drain", () => request.resume());
    });
    request.on("end", () => {
      if (chunked && !this.#isOver) socket.write("0\r\n\r\n");
    });
  }

  onData(bytes: Buffer): void {
    this.#mayRetry = false;
    try {
      this.#reader.read(bytes);
      // Node holds a head back until there is body to go with it, and an event stream may have none for long.
      // `flushHeaders` would garble non-ASCII bytes on Node 20.
      if (this.#isHeadUnsent && !this.#isOver) this.#response.write(Buffer.alloc(0));
      this.#isHeadUnsent = false;
    } catch {
      this.#fail(failure("internal-error"));
    }
  }

  onClosed(isOrderly: boolean): void {
    if (this.#mayRetry && this.#link) {
      this.#mayRetry = false;
      this.#link.user = undefined;
      this.#dial(this.#link.key);
    } else if (isOrderly) this.#reader.finish();
    else this.#fail(failure("no-response"));
  }

  onHead({ status, reason, headers, connection, contentLength, upgrade }: ResponseHead): void {
    const isUnaskedSwitch = status === 101 && !(this.#isUpgrade && upgrade?.toLowerCase() === "websocket");
    // A 407 would make the client take the destination for this proxy.
    if (isUnaskedSwitch || status === 407) this.onFault("bad-response");
    else if (status === 100 && this.#request.headers.expect && this.#request.httpVersion === "1.1") {
      this.#response.writeContinue();
    } else if (status >= 200) {
      const passedOn = endToEnd(headers, connection);
      if (contentLength !== undefined && status !== 204) passedOn.push("Content-Length", String(contentLength));
      if (this.#service.isDraining) this.#response.shouldKeepAlive = false;
      this.#response.writeHead(status, reason, passedOn);
      this.#isHeadUnsent = true;
    }
  }

  onBody(bytes: Buffer): void {
    this.#isHeadUnsent = false;
    const socket = this.#link?.socket;
    if (writeCopy(this.#response, bytes) || !socket || socket.isPaused()) return;
    socket.pause();
    this.#response.once("drain", () => this.#isOver || socket.resume());
  }

  onEnd(head: ResponseHead, rest: Buffer): void {
    const link = this.#release() as Link;
    if (head.status === 101) {
      this.#switchProtocols(head, rest, link.detach());
      return;
    }
    const isClean = head.keepAlive && rest.length === 0 && !this.#isUpgrade && leavesNothingBehind(this.#request, head);
    // These schemes log in the connection, so its next user would be logged in too.
    const isPersonal = /^(?:ntlm|negotiate)\b/i.test(this.#request.headers.authorization ?? "");
    if (isClean && !isPersonal && this.#connection.isOpen) this.#service.pool.keep(link);
    else link.socket.destroy();
    this.#response.end();
  }

  onFault(fault: ResponseFault): void {
    this.#fail(failure(fault));
  }

  #switchProtocols({ reason, headers, connection }: ResponseHead, rest: Buffer, destination: Socket): void {
    const client = this.#connection.socket;
    const passedOn = [...endToEnd(headers, connection), "Connection", "Upgrade", "Upgrade", "websocket"];
    this.#response.detachSocket(client);
    client.write(Buffer.concat([Buffer.from(formatHead(`HTTP/1.1 101 ${reason}`, passedOn), "latin1"), rest]));
    splice(client, destination, this.#service.limits);
  }

  #fail(reply: Reply): void {
    if (this.#isOver) return;
    this.#release()?.socket.destroy();
    if (!this.#connection.isOpen) return;
    this.#service.admission.fail(reply, this.#admitted.from, this.#admitted.route);
    if (this.#response.headersSent) reset(this.#connection.socket);
    else sendReply(this.#response, reply);
  }

  /** Ends the exchange's hold on its link, once. What is left of the request's body is read and dropped. */
  #release(): Link | undefined {
    if (this.#isOver) return undefined;
    this.#isOver = true;
    this.#reader.stop();
    this.#connection.onIdle = undefined;
    if (hasBody(this.#request)) this.#request.resume();
    if (this.#link) this.#link.user = undefined;
    return this.#link;
  }
}
