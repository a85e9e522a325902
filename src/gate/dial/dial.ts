// The only place that opens an outbound connection.
import type { Socket } from "node:net";
import type { Policy } from "../../core/policy/policy.js";
import type { UpstreamProxy } from "../../core/policy/upstream.js";
import { bracketed } from "../../core/url/host.js";
import { proxyResolvesHint } from "../../core/verdict/hints.js";
import type { Route } from "../../core/verdict/judge.js";
import type { Resolve } from "../dns/resolve.js";
import { ConnectError, codeOf, couldNotConnect } from "./connect-error.js";
import { type Attempt, connectToAny, type SocketOptions } from "./happy-eyeballs.js";
import { startTls } from "./tls.js";
import { requestTunnel } from "./tunnel.js";

const CONNECT_TIMEOUT_MS = 10_000;
/** Each try through a proxy is a whole new connection, so only the first few addresses get one. */
const MAX_TUNNEL_TRIES = 4;

export interface DialOptions extends SocketOptions {
  /** Also complete a TLS handshake with the target. */
  readonly tls?: boolean;
  /** For the whole dial, handshakes included. */
  readonly timeoutMs?: number;
  /** Sent to an upstream proxy with its CONNECT. */
  readonly tunnelHeaders?: Readonly<Record<string, string>>;
}

/** What a dial needs of the gate that judged the route. */
export interface DialContext {
  readonly policy: Policy;
  readonly resolve: Resolve;
}

async function untilAborted(attempt: Attempt, signal: AbortSignal): Promise<Socket> {
  const cancel = (): void => attempt.cancel(signal.reason);
  signal.addEventListener("abort", cancel);
  try {
    return await attempt.socket;
  } finally {
    signal.removeEventListener("abort", cancel);
  }
}

/** The operator chose the proxy, so its own address is not judged. */
async function connectToProxy(
  { resolve }: DialContext,
  proxy: UpstreamProxy,
  { allowHalfOpen, localAddress }: SocketOptions,
  signal: AbortSignal,
): Promise<Socket> {
  try {
    const { addresses, failure } = await resolve(proxy);
    signal.throwIfAborted();
    if (failure) throw { code: "ENOTFOUND" };
    const socket = await untilAborted(connectToAny(addresses, proxy.port, { allowHalfOpen, localAddress }), signal);
    return proxy.scheme === "https" ? await startTls(socket, proxy, signal) : socket;
  } catch (error) {
    throw couldNotConnect("the upstream proxy", codeOf(error));
  }
}

const BAD_CREDENTIALS = "Check the user name and password in the proxy's URL.";
/** Answers that another address would get too. tinyproxy answers a wrong password with 401. */
const STATUS_HINTS: Readonly<Record<number, string>> = {
  401: BAD_CREDENTIALS,
  407: BAD_CREDENTIALS,
  508: "The request went round in a loop: a proxy is its own upstream.",
};

function tunnelRefused({ policy }: DialContext, { target }: Route, status: number): ConnectError {
  const ports = target.port === 443 ? "" : " Many proxies also open tunnels to port 443 only.";
  const nameHint = target.ip === undefined && !policy.proxyResolves ? proxyResolvesHint(policy) : "";
  const hint = STATUS_HINTS[status] ?? (nameHint + ports).trim();
  const message = `The upstream proxy answered ${status} when asked for a tunnel to ${bracketed(target.host)}:${target.port}.`;
  return new ConnectError(message, "upstream-refused", hint || undefined);
}

async function connectThroughProxy(
  context: DialContext,
  route: Route,
  proxy: UpstreamProxy,
  options: DialOptions,
  signal: AbortSignal,
): Promise<Socket> {
  const { host, rooted, port } = route.target;
  const hosts = route.byName ? [rooted ? `${host}.` : host] : route.addresses.map(({ text }) => bracketed(text));
  const headers = { ...options.tunnelHeaders, "Proxy-Authorization": proxy.authorization() };
  let status = 0;
  // IPv4 goes first, since a proxy is likelier to have it.
  const ordered = hosts.toSorted((a, b) => Number(a.startsWith("[")) - Number(b.startsWith("[")));
  for (const each of ordered.slice(0, MAX_TUNNEL_TRIES)) {
    const socket = await connectToProxy(context, proxy, options, signal);
    status = await requestTunnel(socket, `${each}:${port}`, headers, signal).catch((error: unknown) => {
      socket.destroy();
      throw couldNotConnect("the upstream proxy", codeOf(error));
    });
    if (status >= 200 && status < 300) return socket;
    socket.destroy();
    if (status in STATUS_HINTS) break;
  }
  throw tunnelRefused(context, route, status);
}

function connectWithHandshakes(context: DialContext, route: Route, options: DialOptions): Attempt {
  const { target, addresses, proxy } = route;
  const stop = new AbortController();
  const connected = proxy
    ? connectThroughProxy(context, route, proxy, options, stop.signal)
    : untilAborted(connectToAny(addresses, target.port, { ...options, onread: undefined }), stop.signal);
  const socket = options.tls ? connected.then((plain) => startTls(plain, target, stop.signal)) : connected;
  return { socket, cancel: (reason) => stop.abort(reason) };
}

/** `dial` for a caller that may give up. An `AbortSignal` for each connection would be a good part of its cost. */
export function startDial(
  context: DialContext,
  route: Route,
  options: DialOptions,
): { readonly socket: Promise<Socket>; readonly abort: () => void } {
  const { target, addresses, proxy } = route;
  const attempt =
    proxy || options.tls
      ? connectWithHandshakes(context, route, options)
      : connectToAny(addresses, target.port, options);
  const deadline = setTimeout(attempt.cancel, options.timeoutMs ?? CONNECT_TIMEOUT_MS, { code: "ETIMEDOUT" });
  const socket = attempt.socket.then(
    (connected) => {
      clearTimeout(deadline);
      return connected;
    },
    (error: unknown) => {
      clearTimeout(deadline);
      throw error instanceof ConnectError ? error : couldNotConnect(target, codeOf(error));
    },
  );
  return { socket, abort: () => attempt.cancel({ code: "ECONNABORTED" }) };
}

/**
 * Connects to the judged addresses of a route and to nothing else. Rejects with a `ConnectError`.
 * `onread` is honoured on direct connections without TLS only.
 */
export async function dial(context: DialContext, route: Route, options: DialOptions = {}): Promise<Socket> {
  return startDial(context, route, options).socket;
}
