// Records other than addresses. getaddrinfo cannot ask for them, so these go to the servers in resolv.conf.
import { Resolver } from "node:dns/promises";
import type { Answer } from "dns-packet";
import type { Gate } from "../gate.js";

export type RecordType = "SRV" | "TXT" | "MX";

/** What a name server said, or `failed` if it did not. */
export type Records = Answer[] | "no-such-name" | "failed";

const TRIES = 2;

async function query(resolver: Resolver, name: string, type: RecordType): Promise<Answer[]> {
  if (type === "MX") {
    const found = await resolver.resolveMx(name);
    return found.map(({ priority, exchange }) => ({
      name,
      type,
      data: { preference: priority, exchange: exchange || "." },
    }));
  }
  if (type === "SRV") {
    const found = await resolver.resolveSrv(name);
    return found.map(({ name: target, ...rest }) => ({ name, type, data: { ...rest, target: target || "." } }));
  }
  // Node gives each byte as one character.
  const found = await resolver.resolveTxt(name);
  return found.map((pieces) => ({ name, type, data: pieces.map((piece) => Buffer.from(piece, "latin1")) }));
}

/** Sends a query, so the caller must have had the name judged. Never rejects. */
export async function lookupRecords({ policy }: Gate, name: string, type: RecordType): Promise<Records> {
  try {
    // The second try waits twice as long as the first.
    return await query(new Resolver({ timeout: Math.ceil(policy.dnsTimeoutMs / 3), tries: TRIES }), name, type);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENODATA") return [];
    return code === "ENOTFOUND" ? "no-such-name" : "failed";
  }
}
