// undici rejects a response with a control character in a header before anything of ours can see that header.
import type { Socket } from "node:net";
import { loadUndici } from "./undici.js";

const CONTROL_IN_VALUE = /Invalid header value char|expected LF after (?:header value|CR)/i;

/** Only undici's private parser knows. Should that change, the request still fails, as a network error. */
function lastHeaderName(socket: Socket): string {
  const key = Object.getOwnPropertySymbols(socket).find(({ description }) => description === "parser");
  const namesAndValues: unknown = key && Reflect.get(socket, key)?.headers;
  return Array.isArray(namesAndValues) ? String(namesAndValues.findLast((_, index) => index % 2 === 0)) : "";
}

/** Amends the parser's errors on a socket. Call it before undici has the socket, so that this listener comes first. */
export function amendParseErrors(socket: Socket, refuseLocation: () => Error): void {
  socket.on("error", (error) => {
    if (!(error instanceof loadUndici().errors.HTTPParserError)) return;
    // These are the bytes that could not be parsed, which may be the rest of a URL.
    Reflect.deleteProperty(error, "data");
    if (CONTROL_IN_VALUE.test(error.message) && lastHeaderName(socket).toLowerCase() === "location") {
      error.cause = refuseLocation();
    }
  });
}
