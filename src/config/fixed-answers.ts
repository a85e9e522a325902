import { parseIp } from "../core/address/ip.js";
import { ConfigError } from "../core/errors.js";
import { readHostAsBrowser } from "../core/url/host.js";
import { readList } from "../core/validate.js";
import { fixedAnswer } from "../core/verdict/answer.js";

const EXAMPLE = "db.example=10.0.0.5";

function readEntry(entry: string): [name: string, address: string] {
  const [, name = "", address = ""] = /^([^=]*)=\[?([^\]]*)\]?$/.exec(entry) ?? [];
  const host = readHostAsBrowser(name);
  const ip = parseIp(address);
  if (typeof host === "string" || host.ip !== undefined || ip === undefined) {
    throw new ConfigError(`must be NAME=ADDRESS, such as "${EXAMPLE}". Repeat it for each address.`);
  }
  if (fixedAnswer(host)?.addresses.every((loopback) => loopback.ip !== ip)) {
    throw new ConfigError("localhost names always mean 127.0.0.1 and ::1. Use another name.");
  }
  return [host.host, address];
}

/** Reads the `resolve` setting. */
export function readFixedAnswers(value: unknown = []): Map<string, string[]> {
  const answers = new Map<string, string[]>();
  for (const [name, address] of readList(value, EXAMPLE, readEntry)) {
    const addresses = answers.get(name) ?? [];
    addresses.push(address);
    answers.set(name, addresses);
  }
  return answers;
}
