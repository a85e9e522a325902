import { printable } from "../../support/printable.js";
import type { Page } from "./page.js";

const NO_TEXT = {
  markdown: "(The page has no text. It may be built by scripts, which are not run.)",
  "pdf-text": "(The PDF has no text. It may be a scan.)",
};

/** A page as one text that is safe to print. `note` goes under the title. Text and JSON get neither. */
export function renderPage({ title, content, format }: Page, note?: string): string {
  const parts = format === "text" ? [content] : [title && `# ${title}`, note, content || NO_TEXT[format]];
  const text = parts.filter(Boolean).join("\n\n");
  return printable(text.replace(/\r\n?|[\f\v]/g, "\n"));
}
