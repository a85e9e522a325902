import { createHash } from "node:crypto";

/** Subresource Integrity: one digest of the strongest algorithm named must match. */
export async function matchesIntegrity(response: Response, integrity: string): Promise<boolean> {
  const digests = [...integrity.matchAll(/(?<=^|\s)(sha(?:256|384|512))-([\w+/-]*)/gi)];
  const strongest = digests
    .map(([, algorithm = ""]) => algorithm.toLowerCase())
    .sort()
    .at(-1);
  if (strongest === undefined) return true;
  const body = new Uint8Array(await response.clone().arrayBuffer());
  const actual = createHash(strongest).update(body).digest();
  return digests.some(
    ([, algorithm = "", digest = ""]) =>
      algorithm.toLowerCase() === strongest && actual.equals(Buffer.from(digest, "base64")),
  );
}
