import { ConfigError } from "../../core/errors.js";
import { readList, within } from "../../core/validate.js";
import type { Options } from "./driver.js";

/** Chromium skips a proxy for loopback and link-local addresses unless this takes them off its built-in list. */
export const BYPASS_NOTHING = "<-loopback>";

export const OTHER_PROXY =
  "would take connections away from the guard. To use a proxy, give the guard an upstreamProxy";
export const DEBUGGING_PORT = "would let a page or another program control the browser. The driver uses a pipe";
const OPENS_PAGE = "would open a page unchecked. Use goto";

/** The switches that leave Chromium no way out but the proxy at `address`. */
export function guardingSwitches(address: string): string[] {
  return [
    `--proxy-server=http://${address}`,
    `--proxy-bypass-list=${BYPASS_NOTHING}`,
    // Literals go through these rules too, so whatever skips the proxy fails. `EXCLUDE` would open every port.
    `--host-resolver-rules=MAP ${address} ${address}, MAP * ~NOTFOUND`,
    // Full Chromium reads the first, and the headless shell the second.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
  ];
}

const REFUSED_SWITCHES: readonly (readonly [name: RegExp, reason: string])[] = [
  [/^(?:no-proxy-server|proxy-(?:server|bypass-list|pac-url|auto-detect))$/, OTHER_PROXY],
  [/^host-(?:resolver-)?rules$/, "would change where names lead. Give the guard a resolver"],
  [/^(?:force-)?webrtc-ip-handling-policy$/, "would let WebRTC send packets past the guard"],
  [/^remote-debugging-[a-z-]{1,20}$/, DEBUGGING_PORT],
  [/^app$/, OPENS_PAGE],
  [/^(?:single-argument)?$/, "would make Chromium ignore the switches after it"],
];

/** Chromium trims an argument and takes one dash or two. On Windows it also takes a slash, and ignores case. */
function switchName(argument: string): string | undefined {
  return /^(?:--?|\/(?=[\w-]+(?:=|$)))([^=]*)/.exec(argument)?.[1]?.toLowerCase();
}

function refusalOfSwitch(argument: string): string | undefined {
  const name = switchName(argument);
  const reason = name === undefined ? undefined : REFUSED_SWITCHES.find(([pattern]) => pattern.test(name))?.[1];
  return reason && `--${name} ${reason}.`;
}

function checkArgument(argument: string): void {
  const refusal = refusalOfSwitch(argument);
  if (refusal) throw new ConfigError(refusal);
  if (!argument.startsWith("-") && argument !== "about:blank" && argument !== "") {
    throw new ConfigError(`an argument that is not a switch ${OPENS_PAGE}.`);
  }
}

/** Both drivers drop a matching argument from the whole command line, and not only from their defaults. */
function checkIgnored(argument: string): void {
  if (refusalOfSwitch(argument)) throw new ConfigError(`the guard needs --${switchName(argument)}.`);
}

/** Chromium itself reads the first kind, and the start scripts of Linux distributions the others. */
const SWITCH_VARIABLES = /^(?:CHROME_EXTRA_FLAGS(?:_[A-Z]+)?|CHROMIUM_(?:USER_)?FLAGS)$/;

function checkEnvironment(environment: object): void {
  for (const [name, value] of Object.entries(environment)) {
    if (!SWITCH_VARIABLES.test(name)) continue;
    const words = String(value).replace(/["']/g, "").split(/\s+/);
    const refusal = words.map(refusalOfSwitch).find(Boolean);
    if (refusal) throw new ConfigError(`The variable ${name}: ${refusal}`);
  }
}

/** Throws a `ConfigError` if launch options would put a switch on Chromium's command line that undoes ours. */
export function checkSwitches({ args = [], ignoreDefaultArgs = false, env }: Options): void {
  within("args", () => readList(args, "--lang=en", checkArgument));
  if (typeof ignoreDefaultArgs !== "boolean") {
    within("ignoreDefaultArgs", () => readList(ignoreDefaultArgs, "--mute-audio", checkIgnored));
  }
  checkEnvironment(env ?? process.env);
}
