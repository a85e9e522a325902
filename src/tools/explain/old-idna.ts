import { encodeLabel, NON_ASCII } from "../../core/url/idna.js";
import { NAMEPREP_LEFT_TO_RIGHT, NAMEPREP_PROHIBITED, NAMEPREP_RIGHT_TO_LEFT } from "../../core/url/idna-table.js";
import { type Dialect, LABEL_SEPARATOR, nameprep } from "../../core/url/idna2003.js";

const PROHIBITED = new RegExp(`[${NAMEPREP_PROHIBITED}]`, "u");
const RIGHT_TO_LEFT = new RegExp(`[${NAMEPREP_RIGHT_TO_LEFT}]`, "u");
const LEFT_TO_RIGHT = new RegExp(`[a-z${NAMEPREP_LEFT_TO_RIGHT}]`, "u");

/** RFC 3454, section 6. */
function mixesDirections(label: string): boolean {
  const ends = [[...label].at(0), [...label].at(-1)];
  return RIGHT_TO_LEFT.test(label) && (LEFT_TO_RIGHT.test(label) || !ends.every((end = "") => RIGHT_TO_LEFT.test(end)));
}

function toAsciiLabel(label: string, dialect: Dialect): string | undefined {
  const mapped = nameprep(label, dialect);
  // Java takes directions from its own version of Unicode, so its refusal of mixed ones is not modelled.
  if (PROHIBITED.test(mapped) || (dialect === "python" && mixesDirections(mapped))) return undefined;
  if (NON_ASCII.test(mapped) && mapped.startsWith("xn--")) return undefined;
  const ascii = encodeLabel(mapped);
  return ascii.length >= 1 && ascii.length <= 63 ? ascii : undefined;
}

/** RFC 3490's ToASCII, in lower case. Undefined where it fails. */
export function toAsciiOrFail(host: string, dialect: Dialect): string | undefined {
  const labels = host.split(LABEL_SEPARATOR);
  const root = labels.at(-1) === "" ? labels.splice(-1) : [];
  const encoded = labels.map((label) => toAsciiLabel(label, dialect));
  return encoded.includes(undefined) ? undefined : [...encoded, ...root].join(".");
}
