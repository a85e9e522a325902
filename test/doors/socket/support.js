import { onTestFinished } from "vitest";
import { createGuard } from "../../../src/index.js";
import { ALLOWED, FORBIDDEN, listen, stubResolver } from "../../support/servers.js";

export const guardWith = (options) => createGuard({ allowPrivate: [ALLOWED], resolver: stubResolver(), ...options });

/** Installs a guard until the test ends, or until the function that this gives is called. */
export function install(options) {
  const undo = guardWith(options).install();
  onTestFinished(undo);
  return undo;
}

/** The same server on the allowed and the forbidden address, on one port. */
export async function startPair(makeServer) {
  const allowed = await listen(makeServer(), ALLOWED);
  const forbidden = await listen(makeServer(), FORBIDDEN, allowed.port);
  onTestFinished(() => Promise.all([allowed.close(), forbidden.close()]));
  return { allowed, forbidden, port: allowed.port };
}

export const failureOf = (promise) =>
  promise.then(
    () => new Error("It succeeded."),
    (error) => error,
  );
