// The URL Standard's path, query and fragment serialisation. `URL` is not used, as only newer Nodes escape `^`.
import { upTo } from "./text.js";

const ESCAPED_IN_PATH = /[ "<>`{}\x7f-\uffff]+/g;
const ESCAPED_IN_QUERY = /[ "'<>\x7f-\uffff]+/g;
const ESCAPED_IN_FRAGMENT = /[ "<>`\x7f-\uffff]+/g;

function percentEncode(text: string, characters: RegExp): string {
  if (text === "") return text;
  return text.replace(characters, (run) => encodeURIComponent(run.toWellFormed()).replaceAll("'", "%27"));
}

function removeDotSegments(path: string): string {
  if (!/\\|\/(?:\.|%2e)/i.test(path)) return path || "/";
  const segments = path.split(/[/\\]/).slice(1);
  const kept: string[] = [];
  for (const [index, segment] of segments.entries()) {
    const dots = segment.length <= 6 ? segment.replace(/%2e/gi, ".") : segment;
    if (dots === "..") kept.pop();
    if (dots !== "." && dots !== "..") kept.push(segment);
    else if (index === segments.length - 1) kept.push("");
  }
  return `/${kept.join("/")}`;
}

/** Writes what follows the authority in ASCII, keeping existing escapes. */
export function canonicalResource(resource: string): string {
  if (/^\/[\w/-]*$/.test(resource)) return resource;
  const beforeFragment = upTo(resource, /#/);
  const path = upTo(beforeFragment, /\?/);
  return (
    percentEncode(removeDotSegments(path), ESCAPED_IN_PATH) +
    percentEncode(beforeFragment.slice(path.length), ESCAPED_IN_QUERY) +
    percentEncode(resource.slice(beforeFragment.length), ESCAPED_IN_FRAGMENT)
  );
}
