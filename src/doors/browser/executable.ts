import { delimiter, isAbsolute, join } from "node:path";
import { ConfigError } from "../../core/errors.js";
import { isExecutable } from "../../support/executable.js";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"];

/** Chromium's path from SAMEHOST_CHROMIUM or PATH. With neither, the driver looks for the one that it downloaded. */
export function findChromium(environment: NodeJS.ProcessEnv = process.env): string | undefined {
  const chosen = environment.SAMEHOST_CHROMIUM;
  if (chosen) {
    if (isExecutable(chosen)) return chosen;
    throw new ConfigError("SAMEHOST_CHROMIUM: must be the path of a program, such as /usr/bin/chromium.");
  }
  // A relative entry means the working directory, where an agent could write a program of that name.
  const folders = (environment.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  const suffix = process.platform === "win32" ? ".exe" : "";
  return NAMES.flatMap((name) => folders.map((folder) => join(folder, name + suffix))).find(isExecutable);
}
