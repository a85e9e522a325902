// Only getaddrinfo knows the hosts file, search domains and a VPN's split DNS. Node runs two calls of it at a time
// and cannot cancel one, so two hung lookups stall all others. We use one of those two slots and no more; whatever
// does not fit goes to a helper process with threads to spare.
import { lookup } from "node:dns/promises";
import { lookupInHelper } from "./lookup-helper.js";

/** The application's own lookups may be holding both slots. */
const ASK_HELPER_AFTER_MS = 300;

// A lookup outlives its caller's deadline, so a name that hangs is shared here too and holds only one thread.
const underWay = new Map<string, Promise<string[]>>();
let isSlotTaken = false;

async function lookupHere(name: string): Promise<string[]> {
  return (await lookup(name, { all: true, verbatim: true })).map(({ address }) => address);
}

function lookupInSlot(name: string, timeoutMs: number): Promise<string[]> {
  isSlotTaken = true;
  return new Promise((resolve, reject) => {
    const askHelper = setTimeout(
      () => lookupInHelper(name, timeoutMs).then(resolve, () => {}),
      ASK_HELPER_AFTER_MS,
    ).unref();
    lookupHere(name)
      .finally(() => {
        isSlotTaken = false;
        clearTimeout(askHelper);
      })
      .then(resolve, reject);
  });
}

export function systemLookup(name: string, timeoutMs: number, alwaysInHelper: boolean): Promise<string[]> {
  const shared = underWay.get(name);
  if (shared) return shared;
  const started =
    alwaysInHelper || isSlotTaken
      ? lookupInHelper(name, timeoutMs).catch(() => lookupHere(name))
      : lookupInSlot(name, timeoutMs);
  const answer = started.finally(() => underWay.delete(name));
  underWay.set(name, answer);
  return answer;
}
