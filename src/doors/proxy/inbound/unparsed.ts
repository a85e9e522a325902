import { authorityAmbiguity } from "../../../core/url/ambiguity.js";
import type { AmbiguityCode } from "../../../core/url/faults.js";

export interface ParseError extends Error {
  readonly code?: string;
  readonly rawPacket?: Buffer;
  readonly bytesParsed?: number;
}

/**
 * What is wrong with a target that Node's parser stopped at, so that it gets the refusal that any other door would
 * give. Undefined if the fault lies elsewhere, or the request line came in pieces.
 */
export function targetFault({ rawPacket, bytesParsed = 0 }: ParseError): AmbiguityCode | undefined {
  if (!rawPacket) return undefined;
  const start = rawPacket.subarray(0, bytesParsed).lastIndexOf("\n") + 1;
  const line = rawPacket.toString("utf8", start, Math.max(start, rawPacket.indexOf("\n", start)));
  const [, method, target] = /^([A-Z-]+) ([^/*].*) HTTP\/1\.[01]\r?$/s.exec(line) ?? [];
  if (target === undefined) return undefined;
  return authorityAmbiguity(method === "CONNECT" ? `https://${target}` : target);
}
