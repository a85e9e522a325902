// Tries what `run` does, in sandboxes that nothing serves: no connection made in them goes anywhere.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SHELL } from "../../doors/run/programs.js";
import type { IsolationError } from "../../doors/run/sandbox/isolation-error.js";
import { findCapturePrograms } from "../../doors/run/sandbox/routing.js";
import { openSandbox, type Sandbox, type SandboxOptions } from "../../doors/run/sandbox/sandbox.js";
import type { Finding } from "./finding.js";
import { captureRemedy, hidingRemedy, isolationRemedy } from "./remedies.js";

/** An address for documentation (RFC 5737). */
const [PROBE_ADDRESS, PROBE_PORT] = ["192.0.2.1", 9];
const PROBE_MS = 10_000;

async function inSandbox(wanted: Partial<SandboxOptions>, probe: (sandbox: Sandbox) => Promise<void>): Promise<void> {
  const sandbox = await openSandbox({
    capture: false,
    hideSockets: false,
    allowedSockets: [],
    onFailure() {},
    ...wanted,
  });
  try {
    await probe(sandbox);
  } finally {
    await sandbox.close();
  }
}

async function expectInside(sandbox: Sandbox, failure: string, script: string, ...args: string[]): Promise<void> {
  const [program, ...rest] = sandbox.enter([SHELL, "-c", script, "sh", ...args]);
  const [status] = await once(spawn(program, rest, { stdio: "ignore" }), "exit");
  if (status !== 0) throw new Error(failure);
}

async function probeCapture(sandbox: Sandbox): Promise<void> {
  const arrivals = sandbox.listeners.tcp.map((server) => once(server, "connection") as Promise<Socket[]>);
  const connecting = sandbox.connect([PROBE_ADDRESS], PROBE_PORT);
  const [arrived] = await Promise.race([...arrivals, sleep(PROBE_MS, [], { ref: false })]);
  const isCaptured = arrived?.localAddress === PROBE_ADDRESS && arrived.localPort === PROBE_PORT;
  if (arrived) (await connecting)?.destroy();
  arrived?.destroy();
  if (!isCaptured) throw new Error("a trial connection did not arrive");
}

async function probeHiding(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "samehost-doctor-"));
  const path = join(folder, "socket");
  const server = createServer();
  try {
    await once(server.listen(path), "listening");
    await inSandbox({ hideSockets: true }, (sandbox) =>
      expectInside(sandbox, "A trial socket stayed in reach.", 'test ! -S "$1"', path),
    );
  } finally {
    server.close();
    rmSync(folder, { recursive: true, force: true });
  }
}

const failureOf = (trial: Promise<void>): Promise<IsolationError | undefined> =>
  trial.then(
    () => undefined,
    (error) => error,
  );

async function checkCapture(): Promise<Finding> {
  const error = await failureOf(inSandbox({ capture: true }, probeCapture));
  if (!error) return { check: "capture", status: "ok", summary: "any program gets DNS and TCP under run" };
  const programs = findCapturePrograms();
  const summary = `only programs that use the proxy variables get a network (${error.message})`;
  return {
    check: "capture",
    status: "failed",
    summary,
    remedy: captureRemedy(Array.isArray(programs) ? programs : []),
  };
}

async function checkHiding(): Promise<Finding> {
  const error = await failureOf(probeHiding());
  if (!error) return { check: "hidden-sockets", status: "ok", summary: "run --hide-sockets works" };
  return { check: "hidden-sockets", status: "failed", summary: error.message, remedy: hidingRemedy(error) };
}

export async function checkSandbox(): Promise<Finding[]> {
  const error = await failureOf(
    inSandbox({}, (sandbox) => expectInside(sandbox, "A command could not be started inside.", ":")),
  );
  if (!error) {
    const isolation = {
      check: "isolation",
      status: "ok",
      summary: "run can give a command a network of its own",
    } as const;
    return [isolation, await checkCapture(), await checkHiding()];
  }
  return [
    { check: "isolation", status: "failed", summary: error.message, remedy: isolationRemedy(error) },
    { check: "capture", status: "failed", summary: "it needs isolation" },
    { check: "hidden-sockets", status: "failed", summary: "it needs isolation" },
  ];
}
