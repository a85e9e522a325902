import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { ConfigError } from "../core/errors.js";
import { quoted } from "../core/validate.js";
import { decodeText } from "./encoding.js";

// A parser's own message quotes the text, which may hold a password, so errors give only the line.
const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length;

/** `JSON.parse` keeps the last of two equal keys, which would silently drop a deny list. */
function rejectRepeatedKeys(json: string): void {
  const open: Set<string>[] = [];
  for (const { 0: token, 1: text, 2: colon, index } of json.matchAll(/("(?:[^"\\]|\\.)*")(\s*:)?|[{}]/g)) {
    if (token === "{") open.push(new Set());
    if (token === "}") open.pop();
    if (!text || !colon) continue;
    const key = JSON.parse(text) as string;
    if (open.at(-1)?.has(key)) {
      throw new ConfigError(`line ${lineAt(json, index)}: ${quoted(key)} is given twice. Merge the two.`);
    }
    open.at(-1)?.add(key);
  }
}

function parseJson(text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const offset = /at position (\d+)/.exec(String(error))?.[1];
    const place = offset === undefined ? "" : `line ${lineAt(text, Number(offset))}: `;
    throw new ConfigError(`${place}not valid JSON. Use straight double quotes, and no comments or trailing commas.`);
  }
  rejectRepeatedKeys(text);
  return value;
}

const QUOTE_ADVICE = 'Put quotes round a value that starts with "*" or "[", as in "*.example.com".';
const YAML_ADVICE: Readonly<Record<string, string>> = {
  DUPLICATE_KEY: "A key is given twice. Merge the two.",
  TAB_AS_INDENT: "Indent with spaces, not tabs.",
  MULTIPLE_DOCS: 'Keep to one document, with no second "---".',
};

function parseYaml(text: string): unknown {
  const { parseDocument } = createRequire(import.meta.url)("yaml") as typeof import("yaml");
  const document = parseDocument(text, { prettyErrors: false, logLevel: "error" });
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) {
    const advice = YAML_ADVICE[problem.code] ?? `Check the indentation. ${QUOTE_ADVICE}`;
    throw new ConfigError(`line ${lineAt(text, problem.pos[0])}: not valid YAML. ${advice}`);
  }
  try {
    return document.toJS();
  } catch {
    throw new ConfigError(`not valid YAML. ${QUOTE_ADVICE}`);
  }
}

/** Reads a file as JSON if its name says so, and otherwise as YAML. */
export function readConfigFile(path: string): unknown {
  let text: string;
  try {
    text = decodeText(readFileSync(path)).replace(/\r\n?/g, "\n");
  } catch (error) {
    throw new ConfigError(`cannot be read (${(error as NodeJS.ErrnoException).code}). Check its path and permissions.`);
  }
  const value = text.trim() === "" ? null : /\.json$/i.test(path) ? parseJson(text) : parseYaml(text);
  // It may be half written, and must not pass for the default policy.
  if (value === null) throw new ConfigError("is empty. For the default policy, write {} in it.");
  return value;
}
