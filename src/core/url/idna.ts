// UTS 46 on a table of our own: each Node version has another one built in, and verdicts must not depend on it.
import { MAX_NAME_LENGTH } from "./faults.js";
import * as table from "./idna-table.js";
import { applyMappings, readMappings } from "./mappings.js";
import { decodePunycode, encodePunycode } from "./punycode.js";

const MAX_LABEL = 63;
// No label composes to a quarter of its length, and normalising a long run of marks takes quadratic time.
export const MAX_UNCOMPOSED_LABEL = MAX_LABEL * 8;
const OVERLONG_LABEL = new RegExp(`(?<![^.])([^.]{${MAX_UNCOMPOSED_LABEL + 1},})`);
export const NON_ASCII = /[^\0-\x7f]/;

function compile() {
  const pattern = (source: string): RegExp => new RegExp(source, "u");
  const [rtl, arabic, european] = [table.RIGHT_TO_LEFT, table.ARABIC_NUMBER, `0-9${table.EUROPEAN_NUMBER}`];
  const [virama, marks] = [`[${table.VIRAMA}]`, `[${table.NON_SPACING}]*`];
  const joined = `(?<=[${table.JOINS_NEXT}]${marks})\u200c(?=${marks}[${table.JOINS_PREVIOUS}])`;
  return {
    mappings: readMappings(table.MAPPINGS),
    ambiguous: pattern(`[${table.AMBIGUOUS}]`),
    afterUnicode32: pattern(`[${table.AFTER_UNICODE_3_2}]`),
    notInHost: pattern(`[^a-z0-9_.\\-${table.VALID}]`),
    leadingMark: pattern(`^[${table.MARK}]`),
    // RFC 5892, appendix A
    misplacedJoiner: pattern(`(?<!${virama})(?!${joined})[\u200c\u200d]`),
    // RFC 5893, section 2. Node knows no direction for the newest characters, and refuses them here.
    rightToLeft: pattern(`[${rtl}${arabic}]`),
    validRightToLeft: pattern(
      `^(?=[${rtl}])(?!.*[a-z${table.LEFT_TO_RIGHT}${table.AFTER_UNICODE_13}])(?!(?=.*[${arabic}]).*[${european}]).*[${rtl}${arabic}${european}]${marks}$`,
    ),
  };
}

let compiled: ReturnType<typeof compile> | undefined;

/** Built on first use, since most programs never see an international name. */
function unicode(): ReturnType<typeof compile> {
  compiled ??= compile();
  return compiled;
}

const mapCharacters = (host: string): string => applyMappings(host, unicode().mappings);

function compose(host: string): string {
  return host
    .split(OVERLONG_LABEL)
    .map((part, index) => (index % 2 === 0 ? part.normalize("NFC") : part))
    .join("");
}

/** Lower-cases and maps a host as a browser does, without judging the result. */
export function mapHost(host: string): string {
  return NON_ASCII.test(host) ? compose(mapCharacters(host)) : host.toLowerCase();
}

/** Turns a mapped host into what IDNA 2003 reads. */
export function mapDeviations(mapped: string): string {
  if (!/[ßς\u200c]|\u200d/.test(mapped)) return mapped;
  return compose(
    mapped
      .replace(/ß/g, "ss")
      .replace(/ς/g, "σ")
      .replace(/\u200c|\u200d/g, ""),
  );
}

export function isAmbiguousIdn(host: string): boolean {
  if (!NON_ASCII.test(host)) return false;
  const { ambiguous, afterUnicode32 } = unicode();
  if (ambiguous.test(host)) return true;
  // Some clients lower-case first, by the name or by the label, which turns a closing Σ into ς.
  if ([host, ...host.split(".")].some((part) => part.toLowerCase().includes("ς"))) return true;
  const mapped = mapCharacters(host);
  return afterUnicode32.test(mapped) && compose(mapped) !== mapped;
}

/** The index of the first character of a mapped host that cannot be in a host, or -1. */
export function indexOfNonHost(mapped: string): number {
  return mapped.search(NON_ASCII.test(mapped) ? unicode().notInHost : /[^a-z0-9_.-]/);
}

/** Encodes a mapped label without judging it. One that is too long for DNS is left as it is. */
export function encodeLabel(label: string): string {
  return NON_ASCII.test(label) && label.length <= MAX_LABEL * 2 ? `xn--${encodePunycode(label)}` : label;
}

export function mapLabels(host: string, map: (label: string) => string): string {
  return host.split(".").map(map).join(".");
}

/** The same for a whole name. */
export function encodeLabels(labels: readonly string[]): string {
  const name = labels.join(".");
  return name.length > MAX_NAME_LENGTH * 2 ? name : labels.map(encodeLabel).join(".");
}

export function decodeLabel(label: string): string | undefined {
  return label.startsWith("xn--") && label.length <= MAX_LABEL ? decodePunycode(label.slice(4)) : label;
}

function isValidLabel(ascii: string): boolean {
  if (ascii.length === 0 || ascii.length > MAX_LABEL) return false;
  if (!ascii.startsWith("xn--")) return true;
  // Some libraries read `xn--example-` as `example`, so only the one true encoding of a label passes.
  const label = decodeLabel(ascii);
  if (label === undefined || encodeLabel(label) !== ascii || label.startsWith("xn--")) return false;
  const { notInHost, leadingMark, misplacedJoiner, rightToLeft, validRightToLeft } = unicode();
  if (notInHost.test(label) || label.normalize("NFC") !== label) return false;
  if (leadingMark.test(label) || misplacedJoiner.test(label)) return false;
  return !rightToLeft.test(label) || validRightToLeft.test(label);
}

/** The ASCII form of a mapped name with no root dot, or undefined if it is not a valid DNS name. */
export function toAsciiName(mapped: string): string | undefined {
  if (mapped.length > MAX_NAME_LENGTH * 2 || indexOfNonHost(mapped) >= 0) return undefined;
  const labels = mapped.split(".").map(encodeLabel);
  const name = labels.join(".");
  return name.length <= MAX_NAME_LENGTH && labels.every(isValidLabel) ? name : undefined;
}
