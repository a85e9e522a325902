// A model of Python's `urlsplit`, with the bracket checks of current releases, followed by its socket module.
import { parseIpv6 } from "../../core/address/ip.js";
import { afterUserinfo, defaultPort, parsePort, splitHostPort } from "../../core/url/text.js";
import { type Endpoint, endpointOf } from "./endpoint.js";
import { toAsciiOrFail } from "./old-idna.js";

function isAddress(host: string): boolean {
  return /^v[0-9a-fA-F]+\../s.test(host) || parseIpv6(host.replace(/%[^%]+$/, "")) !== undefined;
}

function hasHiddenDelimiter(netloc: string): boolean {
  return [...new Set(netloc)].some((character) => character > "\x7f" && /[/?#@:]/.test(character.normalize("NFKC")));
}

export function readAsPython(url: string): Endpoint | undefined {
  const [, scheme = "", netloc] = /^[\0- ]*(https?):\/\/([^/?#]*)/i.exec(url.replace(/[\t\n\r]/g, "")) ?? [];
  if (netloc === undefined || hasHiddenDelimiter(netloc)) return undefined;
  const hasBrackets = netloc.includes("[");
  if (hasBrackets !== netloc.includes("]")) return undefined;

  const hostAndPort = afterUserinfo(netloc);
  const bracketed = /^\[([^\]]*)(?:\](?::(.*))?)?$/s.exec(hostAndPort);
  if (!bracketed && hostAndPort.includes("[")) return undefined;
  const [host = "", port = ""] = bracketed?.slice(1) ?? splitHostPort(hostAndPort);
  if (hasBrackets && !isAddress(host)) return undefined;
  return endpointOf(toAsciiOrFail(host, "python"), port === "" ? defaultPort(scheme.toLowerCase()) : parsePort(port));
}
