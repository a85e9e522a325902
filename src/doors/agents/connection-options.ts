// Node's agents copy every option of every request, slowly. Most say nothing about the connection.
import type { RequestOptions } from "node:https";
import type { Scheme } from "../../core/url/target.js";

const REQUEST_ONLY: ReadonlySet<string> = new Set([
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
  const given = options as Record<PropertyKey, unknown>;
  const kept: typeof given = {};
  for (const key of Object.keys(given)) if (!REQUEST_ONLY.has(key)) kept[key] = given[key];
  for (const key of Object.getOwnPropertySymbols(given)) kept[key] = given[key];
  return kept;
}
