// The measure of scrapinghub's article extraction benchmark, on Markdown as it would be rendered.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import domino from "@mixmark-io/domino";
import { marked } from "marked";

/** A gzipped file with a line of JSON for each page: its `html`, and `text`, the article's true body. */
export const readArticles = (file) => gunzipSync(readFileSync(file)).toString().trim().split("\n").map(JSON.parse);

export const rendered = (markdown) =>
  domino.createDocument(marked.parse(markdown).replaceAll("<br>", "\n"), true).body.textContent;

export const wordsOf = (text) => text.match(/[\p{L}\p{N}_]+/gu) ?? [];

function countRuns(text) {
  const words = wordsOf(text);
  const counts = new Map();
  for (let start = 0; start < Math.max(words.length - 3, Math.min(words.length, 1)); start++) {
    const run = words.slice(start, start + 4).join(" ");
    counts.set(run, (counts.get(run) ?? 0) + 1);
  }
  return counts;
}

const sum = (values) => [...values].reduce((total, value) => total + value, 0);

/** Precision and recall of the runs of four words. */
export function score(found, truth) {
  const [ours, theirs] = [countRuns(found), countRuns(truth)];
  const shared = sum([...ours].map(([run, count]) => Math.min(count, theirs.get(run) ?? 0)));
  return { precision: shared / (sum(ours.values()) || 1), recall: shared / (sum(theirs.values()) || 1) };
}

export function summary(scores) {
  const [precision, recall] = ["precision", "recall"].map(
    (key) => sum(scores.map((each) => each[key])) / scores.length,
  );
  const f1 = (2 * precision * recall) / (precision + recall);
  return `F1 ${f1.toFixed(3)}, precision ${precision.toFixed(3)}, recall ${recall.toFixed(3)} on ${scores.length} pages`;
}
