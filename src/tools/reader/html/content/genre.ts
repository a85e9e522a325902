// What a page tells search engines and social networks about itself. Read it before `tidy` takes the scripts out.
import { attribute, type Element, nameOf, oneLine } from "../dom.js";

export interface Genre {
  /** `article` is a news story or a blog post. `other` is a discussion or a manual, even if it says "article" too. */
  readonly kind: "article" | "other" | "unknown";
  /** Whether it says so by more than `og:type`, which many sites set to "article" on every page. */
  readonly isStory: boolean;
  /** Its title for sharing, which is usually its headline. */
  readonly sharedTitle: string;
}

const ARTICLE_TYPE = /(?:"@type"\s*:\s*\[?\s*"|schema\.org\/)(?:\w*NewsArticle|BlogPosting)\b/;
const OTHER_TYPE =
  /(?:"@type"\s*:\s*\[?\s*"|schema\.org\/)(?:DiscussionForumPosting|QAPage|TechArticle|APIReference)\b/;
/** The first label of a host, or a segment of a path. */
const OTHER_PLACE =
  /^[^?#]*\/(?:docs?|documentation|manual|reference|api|wiki|forums?|discuss(?:ions?)?|threads?|(?:view|show)(?:topic|thread)|questions|issues|comments)(?:[/.?#]|$)/i;
/** hAtom, microformats2 and schema.org, which most blog themes follow. */
const ARTICLE_BODY = /(?:^|\s)(?:entry-content|e-content|article-?body)(?:\s|$)/i;

export function genreOf(root: Element, url: string): Genre {
  const properties = new Map<string, string>();
  const types: string[] = [];
  let bodies = 0;

  function visit(element: Element): void {
    const name = nameOf(element);
    if (name === "meta") {
      properties.set(attribute(element, "property") || attribute(element, "name"), attribute(element, "content"));
    }
    if (name === "script" && attribute(element, "type") === "application/ld+json") types.push(element.textContent);
    if (element.hasAttribute("itemtype")) types.push(attribute(element, "itemtype"));
    if (ARTICLE_BODY.test(`${attribute(element, "class")} ${attribute(element, "itemprop")}`)) bodies++;
    for (let child = element.firstElementChild; child; child = child.nextElementSibling) visit(child);
  }

  visit(root);
  const isStory =
    properties.has("article:published_time") || bodies === 1 || types.some((type) => ARTICLE_TYPE.test(type));
  const saysArticle = isStory || properties.get("og:type")?.toLowerCase() === "article";
  const saysOther = OTHER_PLACE.test(url) || types.some((type) => OTHER_TYPE.test(type));
  return {
    kind: saysOther ? "other" : saysArticle ? "article" : "unknown",
    isStory,
    sharedTitle: oneLine(properties.get("og:title") ?? ""),
  };
}
