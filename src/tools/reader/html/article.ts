// Readability, fitted to domino's DOM.
import { createRequire } from "node:module";
import { isProbablyReaderable, Readability } from "@mozilla/readability";
import { childrenOf, type Document, type Element, nameOf } from "./dom.js";

type Domino = { impl: { Element: { prototype: object } } };

/** These are below Readability's own, since Chinese and Japanese say much in few characters. */
const SHORTEST_PARAGRAPH = 40;
const SHORTEST_ARTICLE = 140;
const LEAST_SCORE = 10;

function descendantsNamed(root: Pick<Element, "firstElementChild">, names: string[], found: Element[]): Element[] {
  for (let child = root.firstElementChild; child; child = child.nextElementSibling) {
    if (names.includes(nameOf(child))) found.push(child);
    descendantsNamed(child, names, found);
  }
  return found;
}

class DominoReadability extends Readability<Element> {
  /** domino's `querySelectorAll` may give a live list, which skips elements when they are replaced one by one. */
  _getAllNodesWithTag(root: Element, names: string[]): Element[] {
    return descendantsNamed(
      root,
      names.map((name) => name.toLowerCase()),
      [],
    );
  }
}

/** Only the worker loads domino, so no other user of it sees these additions. */
function addMissingDom(document: Document): void {
  Object.getPrototypeOf(document.getElementsByTagName("html"))[Symbol.iterator] ??= Array.prototype[Symbol.iterator];
  // domino keeps each element's `children`, and fails to update that list when the element is out of the document.
  const { Element } = (createRequire(import.meta.url)("@mixmark-io/domino") as Domino).impl;
  Object.defineProperty(Element.prototype, "_children", {
    configurable: true,
    get(this: Element) {
      return childrenOf(this);
    },
  });
  // Links are absolute already.
  Object.defineProperty(document, "baseURI", { value: "about:blank" });
}

export function isArticle(document: Document): boolean {
  const options = { minContentLength: SHORTEST_PARAGRAPH, minScore: LEAST_SCORE, visibilityChecker: () => true };
  return isProbablyReaderable(document, options);
}

/** This takes the document apart. */
export function articleOf(document: Document): Element | undefined {
  addMissingDom(document);
  try {
    const options = { charThreshold: SHORTEST_ARTICLE, serializer: (element: Element) => element };
    const { content, byline } = new DominoReadability(document, options).parse() ?? {};
    if (content && byline) {
      const credit = document.createElement("p");
      credit.textContent = byline;
      content.firstChild?.before(credit);
    }
    return content ?? undefined;
  } catch {
    // It trips on odd markup, such as an attribute name that the DOM will not set. The whole page is still readable.
    return undefined;
  }
}
