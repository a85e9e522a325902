// robots.txt as RFC 9309 has it. The site writes the patterns, so none of them becomes a regular expression.

/** The least that section 2.5 asks a crawler to read. */
export const MAX_ROBOTS_BYTES = 500 * 1024;

/** Each wildcard rule scans the path once, and a site can supply both many rules and, by a redirect, a long path. */
const MAX_SCANNED_CHARACTERS = 20_000_000;

export interface RobotsRule {
  readonly allows: boolean;
  /** The text between the wildcards. */
  readonly pieces: readonly string[];
  /** Whether it ends in `$`. */
  readonly isAnchored: boolean;
  readonly length: number;
}

/** Section 2.2.2: one spelling for each octet. `text` has one character for each. */
function normalize(text: string): string {
  return text.replace(/%[0-9a-f]{2}|[^\w.~:/?#[\]@!&()+,;=-]/gi, (found) => {
    const octet = found.length === 3 ? Number.parseInt(found.slice(1), 16) : found.charCodeAt(0);
    const character = String.fromCharCode(octet);
    return /[\w.~-]/.test(character) ? character : `%${octet.toString(16).toUpperCase().padStart(2, "0")}`;
  });
}

function readRule(allows: boolean, pattern: string): RobotsRule {
  const isAnchored = pattern.endsWith("$");
  const pieces = (isAnchored ? pattern.slice(0, -1) : pattern).split("*").map(normalize);
  return { allows, pieces, isAnchored, length: pieces.join("*").length + Number(isAnchored) };
}

/** The names that a site may address a client by: its first word, and each `Name/1.0` in it. */
export function productTokens(userAgent: string): string[] {
  const words = userAgent
    .trim()
    .toLowerCase()
    .split(/[\s;()]+/);
  const products = words.filter((word, index) => index === 0 || /^[a-z_-]+\/\d/.test(word));
  return products.flatMap((word) => /^[a-z_-]+/.exec(word) ?? []);
}

function* recordsOf(file: Buffer): Generator<[key: string, value: string]> {
  const lines = file
    .toString("latin1", 0, MAX_ROBOTS_BYTES)
    .replace(/^\xef\xbb\xbf/, "")
    .split(/[\r\n]/);
  // Half a rule would match more than the whole one.
  if (file.length > MAX_ROBOTS_BYTES) lines.pop();
  for (const line of lines) {
    const [, key, value = ""] = /^[ \t]*([a-z-]+)[ \t]*:[ \t]*([^#]*)/i.exec(line) ?? [];
    // `trimEnd` would also take 0xA0, which is the last octet of "à".
    let end = value.length;
    while (value[end - 1] === " " || value[end - 1] === "\t") end--;
    if (key) yield [key.toLowerCase(), value.slice(0, end)];
  }
}

/** The rules of all groups that name one of the tokens or, if none does, of all groups for `*`. */
export function parseRobots(file: Buffer, tokens: readonly string[]): RobotsRule[] {
  let ours: RobotsRule[] | undefined;
  const anyones: RobotsRule[] = [];
  let group = new Set<RobotsRule[]>();
  let hasRules = false;
  for (const [key, value] of recordsOf(file)) {
    if (key === "user-agent") {
      if (hasRules) group = new Set();
      hasRules = false;
      const name = /^(?:\*|[a-z_-]*)/.exec(value.toLowerCase())?.[0] ?? "";
      if (name === "*") group.add(anyones);
      else if (tokens.includes(name)) {
        ours ??= [];
        group.add(ours);
      }
    } else if (key === "allow" || key === "disallow") {
      hasRules = true;
      if (value !== "") for (const rules of group) rules.push(readRule(key === "allow", value));
    }
  }
  return ours ?? anyones;
}

/** Where the first `piece` at or after `from` ends, or -1. This is Knuth-Morris-Pratt, as `indexOf` can be quadratic. */
function endOfFirst(piece: string, text: string, from: number): number {
  const borders = [0];
  const extend = (matched: number, code: number): number => {
    let length = matched;
    while (length > 0 && piece.charCodeAt(length) !== code) length = borders[length - 1] ?? 0;
    return piece.charCodeAt(length) === code ? length + 1 : 0;
  };
  for (let at = 1; at < piece.length; at++) borders.push(extend(borders[at - 1] ?? 0, piece.charCodeAt(at)));
  let at = from;
  for (let matched = 0; matched < piece.length; at++) {
    if (at === text.length) return -1;
    matched = extend(matched, text.charCodeAt(at));
  }
  return at;
}

/** Taking the first place where each piece fits leaves the most room for the rest, so nothing is tried twice. */
function matches({ pieces: [first = "", ...rest], isAnchored }: RobotsRule, path: string): boolean {
  if (!path.startsWith(first)) return false;
  const last = isAnchored ? rest.pop() : undefined;
  if (isAnchored && last === undefined) return path === first;
  let at = first.length;
  for (const piece of rest) {
    at = endOfFirst(piece, path, at);
    if (at < 0) return false;
  }
  return last === undefined || (path.length - last.length >= at && path.endsWith(last));
}

/** The longest matching rule decides, and `Allow` wins a tie. `resource` is an ASCII path with its query. */
export function robotsAllow(rules: readonly RobotsRule[], resource: string): boolean {
  const path = normalize(resource);
  if (path === "/robots.txt") return true;
  if (rules.filter(({ pieces }) => pieces.length > 1).length * path.length > MAX_SCANNED_CHARACTERS) return false;
  // The RFC's example escapes a URL inside a query, and most sites do not.
  const spellings = [...new Set([path, path.replace(/\?.*/, (query) => query.replace(/[:/]/g, encodeURIComponent))])];
  const rank = ({ length, allows }: RobotsRule): number => 2 * length + Number(allows);
  let best: RobotsRule | undefined;
  for (const rule of rules) {
    if ((!best || rank(rule) > rank(best)) && spellings.some((spelling) => matches(rule, spelling))) best = rule;
  }
  return best?.allows ?? true;
}
