// What clients make of a host and port before they look at it: percent-decoding and IDNA, in every order in use.
import { encodeLabels, mapHost, mapLabels, NON_ASCII } from "./idna.js";
import { IDNA_2003_DIALECTS, toAscii2003 } from "./idna2003.js";
import { splitHostPort } from "./text.js";

/** Chromium decodes, maps, and decodes again. The third round is margin. */
const DECODING_ROUNDS = 3;

export function percentDecode(text: string): string {
  return text.replace(/(?:%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());
}

/** The forms of an international name that mapping it as a browser does would not bring out. */
function otherMappings(text: string): string[] {
  const [host] = splitHostPort(text);
  if (!NON_ASCII.test(host)) return [];
  const prepared = new Set([
    // As UTS 46 had it before Unicode 15.1.
    host.replaceAll("ẞ", "ss"),
    // Lower-casing first, by the name or by the label, turns a closing Σ into ς.
    host.toLowerCase(),
    mapLabels(host, (label) => label.toLowerCase()),
  ]);
  return [
    ...IDNA_2003_DIALECTS.map((dialect) => toAscii2003(host, dialect)),
    ...Array.from(prepared, mapHost),
    // Chromium's second decoding comes after it has encoded the labels.
    percentDecode(encodeLabels(mapHost(host).split("."))).toLowerCase(),
  ].map((form) => form + text.slice(host.length));
}

/** Every lower-case form that some client gives to `host:port`. */
export function decodings(text: string): Set<string> {
  const forms = new Set([mapHost(text)]);
  for (let round = 0, form = text; round < DECODING_ROUNDS; round++) {
    if (round > 0 && !form.includes("%")) break;
    form = mapHost(percentDecode(form));
    forms.add(form);
  }
  for (const form of [...new Set([text, percentDecode(text)])].flatMap(otherMappings)) forms.add(form);
  // A port that is a number only when decoded is no port to a client that does not decode it.
  const [host, port] = splitHostPort(text);
  return /[%\x80-\uffff]/.test(port) ? new Set([...forms, ...decodings(host)]) : forms;
}
