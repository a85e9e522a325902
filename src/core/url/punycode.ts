// RFC 3492. Both directions are quadratic, so callers bound a label's length first.
// Node's own copy is deprecated and prints a warning when loaded.

const BASE = 36;
const DIGITS = "abcdefghijklmnopqrstuvwxyz0123456789";
const INITIAL_CODE = 0x80;
const INITIAL_BIAS = 72;

const threshold = (k: number, bias: number): number => Math.min(26, Math.max(1, k - bias));

function adapt(delta: number, points: number, isFirst: boolean): number {
  let scaled = Math.floor(delta / (isFirst ? 700 : 2));
  scaled += Math.floor(scaled / points);
  let k = 0;
  for (; scaled > 455; k += BASE) scaled = Math.floor(scaled / 35);
  return k + Math.floor((BASE * scaled) / (scaled + 38));
}

function encodeInteger(value: number, bias: number): string {
  let digits = "";
  let rest = value;
  for (let k = BASE; rest >= threshold(k, bias); k += BASE) {
    const t = threshold(k, bias);
    digits += DIGITS.charAt(t + ((rest - t) % (BASE - t)));
    rest = Math.floor((rest - t) / (BASE - t));
  }
  return digits + DIGITS.charAt(rest);
}

export function encodePunycode(label: string): string {
  const codes = Array.from(label, (character) => character.codePointAt(0) ?? 0);
  const basic = codes.filter((code) => code < INITIAL_CODE);
  let output = basic.length > 0 ? `${String.fromCharCode(...basic)}-` : "";
  let handled = basic.length;
  let bias = INITIAL_BIAS;
  for (let current = INITIAL_CODE, delta = 0; handled < codes.length; current++, delta++) {
    const next = Math.min(...codes.filter((code) => code >= current));
    delta += (next - current) * (handled + 1);
    current = next;
    for (const code of codes) {
      if (code < current) delta++;
      if (code !== current) continue;
      output += encodeInteger(delta, bias);
      bias = adapt(delta, handled + 1, handled === basic.length);
      delta = 0;
      handled++;
    }
  }
  return output;
}

export function decodePunycode(encoded: string): string | undefined {
  const delimiter = encoded.lastIndexOf("-");
  const output = [...encoded.slice(0, Math.max(delimiter, 0))];
  let code = INITIAL_CODE;
  let bias = INITIAL_BIAS;
  let position = 0;
  for (let index = delimiter + 1; index < encoded.length; ) {
    const previous = position;
    for (let k = BASE, weight = 1; ; k += BASE) {
      const digit = index < encoded.length ? DIGITS.indexOf(encoded.charAt(index++)) : -1;
      if (digit < 0) return undefined;
      position += digit * weight;
      if (digit < threshold(k, bias)) break;
      weight *= BASE - threshold(k, bias);
    }
    bias = adapt(position - previous, output.length + 1, previous === 0);
    code += Math.floor(position / (output.length + 1));
    if (code > 0x10ffff) return undefined;
    position %= output.length + 1;
    output.splice(position++, 0, String.fromCodePoint(code));
  }
  return output.join("");
}
