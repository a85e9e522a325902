import { createHash, timingSafeEqual } from "node:crypto";
import type { Gate } from "../../../gate/gate.js";

export interface Client {
  /** Undefined for a request without credentials. */
  readonly name: string | undefined;
  readonly gate: Gate;
}

export interface NamedClient extends Client {
  readonly name: string;
  /** SHA-256 of each password that is accepted. */
  readonly digests: readonly Buffer[];
}

/** Who may use the proxy, and under which policy. */
export interface Access {
  readonly gate: Gate;
  /** Undefined if the proxy takes no credentials. An empty map admits no name. */
  readonly clients?: ReadonlyMap<string, NamedClient>;
  /** Serve requests without credentials, even off loopback or beside named clients. */
  readonly allowAnonymous?: boolean;
}

export const digestOf = (password: string | Buffer): Buffer => createHash("sha256").update(password).digest();

const NO_DIGESTS = [Buffer.alloc(32)];

/** The client behind a `Proxy-Authorization` header, or undefined if it must not be served. */
export function identify({ gate, clients, allowAnonymous }: Access, header: string | undefined): Client | undefined {
  if (!clients || (header === undefined && allowAnonymous)) return { name: undefined, gate };
  const credentials = Buffer.from(/^basic +([\w+/]+=*)$/i.exec(header ?? "")?.[1] ?? "", "base64");
  const colon = credentials.indexOf(":");
  if (colon < 0) return undefined;
  const client = clients.get(credentials.toString("latin1", 0, colon));
  // Digests have one length, and an unknown name is compared too, so the time taken tells nothing of a password.
  const given = digestOf(credentials.subarray(colon + 1));
  const matches = (client?.digests ?? NO_DIGESTS).filter((digest) => timingSafeEqual(digest, given));
  return matches.length > 0 ? client : undefined;
}
