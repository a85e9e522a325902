// What there is to say about a URL's spelling. Nothing that comes out of here holds userinfo, a path or a query.
import { parseIp } from "../../core/address/ip.js";
import { isIpv4LinkLocal, isKnownEndpoint, isMetadataName } from "../../core/address/metadata.js";
import { MAX_URL_LENGTH } from "../../core/url/faults.js";
import { readTarget } from "../../core/url/target.js";
import { CLIENTS, type Client, isModelled } from "./clients.js";
import { indexOfCulprit } from "./culprit.js";
import { type Endpoint, isSameEndpoint } from "./endpoint.js";
import { type Excerpt, excerptOf } from "./excerpt.js";
import { layoutOf } from "./layout.js";

/** `masked` is a host that is spelled by what could be userinfo. */
export type ClientReading = Endpoint | "none" | "masked";

export interface Explanation {
  readonly excerpt: Excerpt;
  readonly readings: Readonly<Record<Client, ClientReading>>;
}

/** These are nobody's user name or token, and they are what a disguised URL is after. */
function isNoSecret({ host }: Endpoint, url: string): boolean {
  const ip = parseIp(host);
  if (ip === undefined) return host === "localhost" || isMetadataName(host);
  // Any number is an address to someone, and a number can be a secret.
  return url.includes(host) || host === "127.0.0.1" || isKnownEndpoint(ip) || isIpv4LinkLocal(ip);
}

/** Takes a trimmed URL. Gives nothing for one that is too long or not http(s), as its secrets could be anywhere. */
export function explainSpelling(url: string): Explanation | undefined {
  if (url.length > MAX_URL_LENGTH || !isModelled(url)) return undefined;
  const target = readTarget(url);
  const fault = typeof target === "string" ? target : undefined;
  const layout = layoutOf(url, fault);
  const withoutUserinfo = url.slice(0, layout.authorityStart) + url.slice(layout.hostStart, layout.authorityEnd);

  function readAs(client: Client): ClientReading {
    const endpoint = CLIENTS[client](url);
    if (endpoint === undefined) return "none";
    // A reading that stays the same without the userinfo cannot give it away.
    return isSameEndpoint(endpoint, CLIENTS[client](withoutUserinfo)) || isNoSecret(endpoint, url)
      ? endpoint
      : "masked";
  }

  return {
    excerpt: excerptOf(url, layout, fault && indexOfCulprit(url, fault, layout)),
    readings: { browser: readAs("browser"), python: readAs("python"), java: readAs("java") },
  };
}
