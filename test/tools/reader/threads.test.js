// Threads and listings in the shapes that common software gives them. The address gives the reader no help.
import { describe, expect, test } from "vitest";
import { htmlToMarkdown } from "../../../src/tools/reader/html/index.js";

const SENTENCE = "The build fails after the upgrade, and clearing the cache makes no difference at all. ";
const each = (texts, make) => texts.map((text, index) => make(text, index)).join("");
const user = (n) => `<a href="/u/${n}">user${n}</a>`;
const title = (n) => `<a href="/${n}">Why the build fails after upgrade ${n}</a>`;

const SHAPES = {
  "a bulletin board": (texts) =>
    each(
      texts,
      (text, n) => `<div id="p${n}" class="post has-profile bg${n % 2}"><div class="inner">
        <dl class="postprofile"><dt>${user(n)}<dd>Posts: 12</dl><div class="postbody"><h3><a href="#p${n}">Re: Build</a></h3>
        <p class="author">by ${user(n)}</p><div class="content">${text}</div></div></div></div><hr>`,
    ),
  "a board of tables": (texts) =>
    each(
      texts,
      (text, n) => `<table class="tborder" id="post${n}"><tr><td class="thead">1 May<td class="thead">#${n}
        <tr><td class="alt2">${user(n)}<td class="alt1"><div id="post_message_${n}">${text}</div></table>`,
    ),
  "rows of comments": ([first, ...rest]) =>
    `<table><tr><td><table class="item"><tr><td>${user(0)}<tr><td><div class="toptext">${first}</div></table>
     <table class="comment-tree">${each(rest, (text, n) => `<tr class="row"><td><table><tr><td class="ind"><td><span class="comhead">${user(n)}</span><div class="comment">${text}</div></table>`)}</table></table>`,
  "a question with answers": ([first, ...rest]) =>
    `<div id="question" class="question"><div class="post-body"><p>${first}</p></div><div class="author">${user(0)}</div></div>
     <div id="answers"><h2>Answers</h2>${each(rest, (text, n) => `<div class="answer"><div class="post-body"><p>${text}</p></div><div class="user-info">${user(n)}</div></div>`)}</div>`,
  "an opening post with replies": ([first, ...rest]) =>
    `<div class="topic"><span class="username">${user(0)}</span><p>${first}</p></div>
     <ul class="replies">${each(rest, (text, n) => `<li class="reply"><span class="username">${user(n)}</span><p>${text}</p>`)}</ul>`,
  "posts with no label for their authors": (texts) =>
    each(texts, (text, n) => `<div class="post"><b>${user(n)}</b> wrote:<div><p>${text}</p></div></div>`),
  "nested replies": (texts) =>
    `${each(texts, (text, n) => `<div class="message"><a class="author" href="/u">user${n}</a><p>${text}</p>`)}${"</div>".repeat(texts.length)}`,
  "an issue's timeline": (texts) =>
    `<div class="timeline">${each(texts, (text, n) => `<div class="timeline-item"><h3>${user(n)} commented <time>today</time></h3><div class="comment-body"><p>${text}</p></div></div><div class="event">added a label</div>`)}</div>`,
  "a blog's index": (texts) =>
    each(
      texts,
      (text, n) =>
        `<article class="post-${n}"><h2>${title(n)}</h2><div class="entry-summary"><p>${text}</p></div></article>`,
    ),
  "search results": (texts) => `<ol>${each(texts, (text, n) => `<li><div>${title(n)}</div><div>${text}</div>`)}</ol>`,
  "cards that are links": (texts) =>
    `<div class="grid">${each(texts, (text, n) => `<a class="card" href="/${n}"><h3>Part ${n}</h3><p>${text}</p></a>`)}</div>`,
  "release notes": (texts) =>
    each(
      texts,
      (text, n) => `<section class="release"><h2>1.${n}</h2><time>1 May</time><ul><li>${text}</ul></section>`,
    ),
};

describe.each([
  ["says nothing of itself", ""],
  ["calls itself an article", '<meta property="og:type" content="article">'],
])("on a page that %s", (_, head) => {
  test.each(Object.entries(SHAPES))("%s loses no entry", (_, shape) => {
    // The number of sentences in each entry.
    for (const lengths of [
      [3, 3, 3, 3, 3],
      [40, 1, 0, 2],
      [1, 0, 40, 0],
      [25, 1],
      [25, 0, 0],
    ]) {
      const texts = lengths.map((length, n) => `ENTRY${n} ${SENTENCE.repeat(length)}`);
      const html = `<title>Build fails</title>${head}<nav><a href="/">Home</a></nav>
        <div id="page"><h1>Build fails</h1>${shape(texts)}</div><footer>Terms</footer>`;
      const { content } = htmlToMarkdown(html, "https://site.test/12");
      expect.soft(content.match(/ENTRY\d/g), String(lengths)).toEqual(lengths.map((_, n) => `ENTRY${n}`));
    }
  });
});
