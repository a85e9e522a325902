// The guard under test, and weak ones that the differential must catch. None of them can resolve or connect.

import { percentDecode } from "../dist/core/url/decodings.js";
import { readingsOf } from "../dist/core/url/readings.js";
import { createGuard } from "../dist/index.js";
import { isMetadataHost } from "../scripts/oracle.js";
import { DENIED } from "./hosts.js";

// With private hosts allowed, more spellings are accepted, and so more are held to their readings.
const { check, isAlwaysBlockedUrl } = createGuard({
  resolver: async () => ["93.184.215.14"],
  allowPrivate: true,
  deny: DENIED,
});

/** The usual guard: trust one parser. It hands on the URL decoded, as code that tidies URLs does. */
function trustOneParser(text) {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) return { ok: false };
  const host = url.hostname.replace(/^\[|\]$|\.$/g, "");
  return { ok: true, url: percentDecode(text), host, port: Number(url.port || (url.protocol === "https:" ? 443 : 80)) };
}

/** `readingsOf` gives the hosts that the floor judges. */
export const GUARDS = {
  samehost: { check, isAlwaysBlockedUrl, readingsOf },
  weak: {
    check: trustOneParser,
    isAlwaysBlockedUrl: (text) => isMetadataHost(trustOneParser(text).host ?? ""),
    readingsOf: (text) => [trustOneParser(text)].filter(({ ok }) => ok),
  },
};
