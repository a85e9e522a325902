// What the reader finds in saved articles, and how long it takes, against defuddle. Usage: node bench/reader/articles.js FILE
import { once } from "node:events";
import { createServer } from "node:http";
import { Defuddle } from "defuddle/node";
import { parseHTML } from "linkedom";
import { createGuard } from "../../dist/index.js";
import { readPage } from "../../dist/tools/reader/index.js";
import { compare, median, report, stayOnLoopback } from "../measure.js";
import { readArticles, rendered, score, summary } from "./score.js";

const HOST = "127.0.0.2";
const ROUNDS = 3;

if (process.argv.length !== 3) {
  console.error("Usage: node bench/reader/articles.js FILE.jsonl.gz");
  process.exit(2);
}
stayOnLoopback();
// defuddle prints a stack for each page whose metadata is broken.
console.error = () => {};

const articles = readArticles(process.argv[2]);
const server = createServer((request, response) =>
  response.setHeader("content-type", "text/html; charset=utf-8").end(articles[request.url.slice(1)].html),
);
await once(server.listen(0, HOST), "listening");
const guard = createGuard({ allowPrivate: [HOST] });

// Ours includes the download and the trip to its worker. defuddle is handed the text.
const readers = {
  samehost: (_, url) => readPage(url, { guard }),
  defuddle: (html, url) => Defuddle(parseHTML(html).document, url, { markdown: true, useAsync: false }),
};
const scores = { samehost: [], defuddle: [] };
const times = [];
for (const [index, { html, text }] of articles.entries()) {
  const url = `http://${HOST}:${server.address().port}/${index}`;
  const read = (name) => () => readers[name](html, url);
  for (const name of Object.keys(readers)) scores[name].push(score(rendered((await read(name)()).content), text));
  times.push(await compare(read("samehost"), read("defuddle"), ROUNDS));
}
server.close();

for (const [name, each] of Object.entries(scores)) console.log(`${name}: ${summary(each)}`);
const ratios = times.map(({ ratio }) => ratio);
const detail = `${Math.max(...ratios).toFixed(2)}x on the worst page, ${median(times.map(({ oursMs }) => oursMs)).toFixed(0)} ms a page`;
report("the median page's time against defuddle's", median(ratios), { atMost: 1 }, detail);
