import { defaultPort } from "../../core/url/text.js";
import { type Endpoint, endpointOf } from "./endpoint.js";
import { readAsJava } from "./java.js";
import { readAsPython } from "./python.js";

/** No model: this is the URL Standard's parser as the running Node has it. */
function readAsBrowser(url: string): Endpoint | undefined {
  const parsed = URL.parse(url);
  if (!parsed) return undefined;
  const port = parsed.port === "" ? defaultPort(parsed.protocol.slice(0, -1)) : Number(parsed.port);
  return endpointOf(parsed.hostname.replace(/^\[|\]$/g, ""), port);
}

/** What each family of client would dial for an http(s) URL. The differential holds each to the real parser. */
export const CLIENTS = { browser: readAsBrowser, python: readAsPython, java: readAsJava } as const;

export type Client = keyof typeof CLIENTS;

/** Whether a forgiving client sees an http(s) URL in the text. The models cover nothing else. */
export function isModelled(url: string): boolean {
  return /^[\0- ]*https?:/i.test(url.replace(/[\t\n\r]/g, ""));
}
