// A door hooks into someone else's HTTP client, and a runtime may ignore the hook in silence. So each door first makes
// a trial request, to see that the client asks it for the socket.

/** Its first label is too long for DNS, so a client that ignores the hook can neither look it up nor connect. */
export const PROBE_HOST = `${"samehost-probe".padEnd(64, "x")}.invalid`;

export const unguardable = (why: string): Error =>
  new Error(`samehost cannot guard this client here, because ${why}. Use "samehost run" or the proxy instead.`);
