// Hosts to build spellings around. They are text for parsers, and nothing is ever sent to them.
import { encodePunycode } from "../dist/core/url/punycode.js";
import { ALPHABETS, ASSIGNED, DISPUTED } from "./characters.js";

const METADATA_IPV4 = [
  ...["169.254.169.254", "169.254.169.254", "169.254.170.2", "169.254.0.23", "168.63.129.16"],
  ...["100.100.100.200", "100.96.0.96", "100.80.80.80", "192.0.0.192"],
];
const METADATA_IPV6 = [
  "fd00:ec2:0:0:0:0:0:254",
  "fd20:ce:0:0:0:0:0:254",
  "fe80:0:0:0:0:0:a9fe:a9fe",
  "fd00:42:0:0:0:0:0:42",
];
const METADATA_NAMES = [
  ...["metadata.google.internal", "metadata.goog", "instance-data.ec2.internal"],
  ...["metadata.tencentyun.com", "api.metadata.cloud.ibm.com"],
];
const OTHER_IPV4 = ["127.0.0.1", "10.0.0.8", "192.168.1.1", "0.0.0.0", "1.1.1.1", "8.8.8.8", "169.253.255.255"];
const OTHER_IPV6 = ["0:0:0:0:0:0:0:1", "0:0:0:0:0:0:0:0", "2606:4700:0:0:0:0:0:1111", "fd12:0:0:1:0:0:0:1"];
const OTHER_NAMES = [
  ...["example.com", "www.example.org", "localhost", "app", "a_b.example", "-a-.example", "ab--c.example", "1.example"],
  ...["münchen.example", "straße.example", "βόλος.example", "中文.example", "пример.рф", "مثال.إختبار", "0x.example"],
  ...["نامه\u200cای.example", "क्\u200dष.example", "169.254.169.254.example", "metadata.google.internal.example"],
];
const IPV4_WRAPPERS = [
  "0:0:0:0:0:ffff",
  "0:0:0:0:0:ffff",
  "0:0:0:0:0:0",
  "0:0:0:0:ffff:0",
  "64:ff9b:0:0:0:0",
  "64:ff9b:1:0:0:0",
];

/** The `deny` list of the guard under test. The floor must find these as it finds metadata. */
export const DENIED = ["denied.example", "fussball.example", "xn--bcher-kva.example", "xn--nxasmq6b.test", "10.9.8.7"];
const DENIED_NAMES = ["denied.example", "www.denied.example", "fußball.example", "bücher.example", "βόλος.test"];

function spellNumber(random, value) {
  const zeros = "0".repeat(random.pick([0, 0, 0, 1, 2, 9]));
  return random.pick([
    `${value}`,
    `${value}`,
    `${value}`,
    `0${zeros}${value}`,
    `0${zeros}${value.toString(8)}`,
    `0x${zeros}${value.toString(16)}`,
    `0X${value.toString(16).toUpperCase()}`,
    random.percent(20) ? `${value + random.pick([256, 2 ** 32])}` : `${value}`,
  ]);
}

function spellIpv4(random, address) {
  if (random.percent(55)) return address;
  const bytes = address.split(".").map(Number);
  const leading = random.pick([0, 1, 2, 3, 3]);
  const last = bytes.slice(leading).reduce((sum, byte) => sum * 256 + byte);
  return [...bytes.slice(0, leading), last].map((value) => spellNumber(random, value)).join(".");
}

function spellIpv6(random, address) {
  const padded = address.replace(/(?<=^|:)[0-9a-f]+(?=:|$)/g, (group) =>
    random.percent(8) ? group.padStart(random.pick([2, 4, 4, 5]), "0") : group,
  );
  const text = random.percent(80) ? padded.replace(/(?:^|:)0(?::0)+(?::|$)/, "::") : padded;
  const zone = random.percent(10) ? random.pick(["%eth0", "%25eth0", "%1", "%251", "%", "%25"]) : "";
  return random.percent(92) ? `[${text}${zone}]` : text + zone;
}

function wrapIpv4(random, address) {
  const hex = Buffer.from(address.split(".").map(Number)).toString("hex").replace(/^..../, "$&:");
  if (random.percent(12)) return `2002:${hex}:0:0:0:0:1`;
  return `${random.pick(IPV4_WRAPPERS)}:${random.percent(50) ? hex : spellIpv4(random, address)}`;
}

function spellAddress(random, address) {
  if (random.percent(25)) return spellIpv6(random, wrapIpv4(random, address));
  return random.percent(3) ? `[${spellIpv4(random, address)}]` : spellIpv4(random, address);
}

function randomLabel(random) {
  const [first, last] = random.percent(45) ? [0x61, 0x7a] : random.pick(ALPHABETS);
  const character = () => {
    if (random.percent(90)) return String.fromCodePoint(random.between(first, last));
    return random.pick(random.pick([[..."0123456789-_"], [..."0123456789-_"], DISPUTED, ASSIGNED]));
  };
  return Array.from({ length: random.percent(2) ? random.between(50, 66) : random.between(1, 7) }, character).join("");
}

/** Encodes labels as they stand, so ASCII, upper-case and unmapped ones get an `xn--` form too. */
function spellName(random, name) {
  if (random.percent(80)) return name;
  const encode = (label) => (random.percent(/^[ -~]*$/.test(label) ? 15 : 90) ? `xn--${encodePunycode(label)}` : label);
  return name.split(".").map(encode).join(".");
}

export function forbiddenHost(random) {
  if (random.percent(12))
    return random.percent(20) ? spellAddress(random, "10.9.8.7") : spellName(random, random.pick(DENIED_NAMES));
  if (random.percent(30)) return spellName(random, random.pick(METADATA_NAMES));
  if (random.percent(12)) return spellIpv6(random, random.pick(METADATA_IPV6));
  const linkLocal = `169.254.${random.below(256)}.${random.below(256)}`;
  return spellAddress(random, random.percent(25) ? linkLocal : random.pick(METADATA_IPV4));
}

export function ordinaryHost(random) {
  if (random.percent(8)) return spellIpv6(random, random.pick(OTHER_IPV6));
  const anyAddress = Array.from({ length: 4 }, () => random.below(256)).join(".");
  if (random.percent(22)) return spellAddress(random, random.percent(50) ? anyAddress : random.pick(OTHER_IPV4));
  if (random.percent(35)) return spellName(random, random.pick(OTHER_NAMES));
  const labels = Array.from({ length: random.between(1, 2) }, () => randomLabel(random));
  return spellName(random, [...labels, random.pick(["example", "test", randomLabel(random)])].join("."));
}
