// How much of a manual the reader loses. Usage: node bench/reader/manuals.js FOLDER SELECTOR [MOST_PAGES]
// SELECTOR names the element in which the manual's generator puts a page's content. The reader is not told it.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import domino from "@mixmark-io/domino";
import { htmlToMarkdown } from "../../dist/tools/reader/html/index.js";
import { rendered, wordsOf } from "./score.js";

const [folder, selector, mostPages = "500"] = process.argv.slice(2);
if (!selector) {
  console.error("Usage: node bench/reader/manuals.js FOLDER SELECTOR [MOST_PAGES]");
  process.exit(2);
}

const BLOCKS = "p, pre, li, dt, dd, td, th, h1, h2, h3, h4, h5, h6, div, blockquote, caption, figcaption, summary";
const NOT_CONTENT = "script, style, noscript, button, select, nav, [role=navigation], [hidden]";
const bare = (text) => wordsOf(text).join("");

/** The runs of text in the content, cut at the start and the end of each block. */
function passagesOf(html) {
  const content = domino.createDocument(html, true).querySelector(selector);
  if (!content) return [];
  for (const element of Array.from(content.querySelectorAll(NOT_CONTENT))) element.remove();
  for (const block of Array.from(content.querySelectorAll(`${BLOCKS}, pre > code`))) {
    block.before("\0");
    block.after("\0");
  }
  return content.textContent.split("\0").filter(bare);
}

const files = readdirSync(folder, { recursive: true })
  .filter((file) => file.endsWith(".html"))
  .sort();
const step = Math.ceil(files.length / Number(mostPages));
let [pages, passages, lost] = [0, 0, 0];
for (const file of files.filter((_, index) => index % step === 0)) {
  const html = readFileSync(join(folder, file), "utf8");
  const expected = passagesOf(html);
  if (expected.length === 0) continue;
  // An address that does not say "docs" gives the reader no help.
  const { title, content } = htmlToMarkdown(html, "https://site.example/page");
  const found = bare(title + rendered(content));
  const missing = expected.filter((passage) => !found.includes(bare(passage)));
  if (missing.length > 0)
    console.log(`${file}: ${missing.length}, first ${JSON.stringify(missing[0].trim().slice(0, 80))}`);
  pages++;
  passages += expected.length;
  lost += missing.length;
}
console.log(`${lost} of ${passages} passages lost, on ${pages} pages`);
