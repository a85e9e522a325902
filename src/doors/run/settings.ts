import type { CaptureOptions } from "./capture/capture.js";
import type { PublishedPort } from "./localhost.js";
import type { SandboxOptions } from "./sandbox/sandbox.js";

export interface RunSettings extends CaptureOptions, Omit<SandboxOptions, "onFailure"> {
  /** Without it the command only gets the proxy variables. */
  readonly isolate: boolean;
  readonly published: readonly PublishedPort[];
}
