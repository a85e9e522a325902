// Lets a client that thinks it is talking to a site send its request to a proxy (RFC 9112 section 3.2.2).
import type { Socket } from "node:net";
import { authorityOf, type Target } from "../../core/url/target.js";
import { ConnectError, couldNotConnect } from "./connect-error.js";

const REQUEST_LINE = /^([\w!#$%&'*+.^`|~-]+) (?:(\/[!-\xff]*)|\*|https?:\/\/[^/?#\s]*([!-\xff]*)) (HTTP\/1\.[01])$/i;
/** The judged target sets `Host`, since some proxies go by that header. */
const REPLACED = /^(?:host|connection|proxy-connection|proxy-authorization|keep-alive):/i;

/** The head as the proxy must see it, or undefined if this is no request. */
function forProxy(head: string, target: Target, credentials: Readonly<Record<string, string>>): string | undefined {
  const [requestLine = "", ...fields] = head.split("\r\n");
  const [, method, path, absolutePath, version] = REQUEST_LINE.exec(requestLine) ?? [];
  if (method === undefined || method.toUpperCase() === "CONNECT") return undefined;
  const resource = path ?? (absolutePath === undefined ? "" : `/${absolutePath.replace(/^\//, "")}`);
  const added = Object.entries({ Host: authorityOf(target), ...credentials, Connection: "close" });
  return [
    `${method} http://${authorityOf(target)}${resource} ${version}`,
    ...added.map(([name, value]) => `${name}: ${value}`),
    ...fields.filter((field) => !REPLACED.test(field)),
  ].join("\r\n");
}

/**
 * Rewrites the first write, which holds the head in Node's client, undici and our proxy. The request asks the proxy
 * to close after its response, so that the socket carries no second one.
 */
export function forwardFirstRequest(
  socket: Socket,
  target: Target,
  credentials: Readonly<Record<string, string>>,
): Socket {
  const { write } = socket;
  socket.write = (data: string | Uint8Array, ...rest: unknown[]): boolean => {
    socket.write = write;
    const encoding = rest.find((argument) => typeof argument === "string") as BufferEncoding | undefined;
    const bytes = typeof data === "string" ? Buffer.from(data, encoding) : Buffer.from(data);
    const end = bytes.indexOf("\r\n\r\n");
    // undici writes the header that frames the body, and the blank line, in a second write.
    const known = end < 0 ? bytes.lastIndexOf("\r\n") : end;
    const head = known < 0 ? undefined : forProxy(bytes.toString("latin1", 0, known), target, credentials);
    if (head === undefined) {
      socket.destroy(couldNotConnect(target, "EPROTO"));
      return false;
    }
    const done = rest.find((argument) => typeof argument === "function") as (() => void) | undefined;
    return socket.write(Buffer.concat([Buffer.from(head, "latin1"), bytes.subarray(known)]), done);
  };
  return socket;
}

/** The client does not know of the proxy, so it would take the proxy's 407 for the site's answer. */
export function failOnLoginRefused(socket: Socket, hint: string): void {
  const { push } = socket;
  socket.push = (bytes: Buffer | null, encoding?: BufferEncoding): boolean => {
    socket.push = push;
    if (!/^HTTP\/1\.[01] 407/.test(String(bytes?.subarray(0, 12)))) return socket.push(bytes, encoding);
    socket.destroy(new ConnectError("The upstream proxy answered 407.", "upstream-refused", hint));
    return false;
  };
}
