// Node's agents copy every option of every request, slowly. Most say nothing about the connection.
import type { RequestOptions } from "node:https";
import type { Scheme } from "../url/target.js";

const REQUEST_ONLY: ReadonlySet<PropertyKey> = new Set([
  ...["protocol", "hostname", "href", "path", "pathname", "search", "hash"],
  ...["method", "headers", "agent", "_defaultAgent"],
]);

export function connectionOptions(scheme: Scheme, options: RequestOptions): RequestOptions {
  if (scheme === "http") {
    const { host, port, localAddress, socketPath } = options;
    // Without a server name, Node works one out even for plain HTTP.
    return { host, port, localAddress, socketPath, servername: "" };
  }
  // An option that we do not know may tighten TLS, so it stays.
  const kept: Record<PropertyKey, unknown> = {};
  for (const key of Reflect.ownKeys(options)) if (!REQUEST_ONLY.has(key)) kept[key] = Reflect.get(options, key);
  return kept;
}
