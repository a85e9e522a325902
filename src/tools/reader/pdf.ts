import { ReadError } from "./errors.js";
import type { Converted } from "./job.js";

async function loadUnpdf(): Promise<typeof import("unpdf")> {
  try {
    return await import("unpdf");
  } catch {
    const advice = "install the optional package unpdf@1.7 beside samehost";
    throw new ReadError("unsupported-type", `The response is a PDF. To read its text, ${advice}.`);
  }
}

export async function pdfToText(bytes: Uint8Array): Promise<Converted> {
  const { getDocumentProxy, extractText, getMeta } = await loadUnpdf();
  try {
    const pdf = await getDocumentProxy(new Uint8Array(bytes), { useWorkerFetch: false, verbosity: 0 });
    const { text: pages } = await extractText(pdf);
    const title: unknown = (await getMeta(pdf)).info.Title;
    return {
      title: typeof title === "string" ? title.replace(/\s+/g, " ").trim() : "",
      content: pages
        .map((page) => page.trim())
        .filter(Boolean)
        .join("\n\n"),
    };
  } catch (error) {
    const isLocked = (error as Error | undefined)?.name === "PasswordException";
    throw new ReadError("unreadable", isLocked ? "The PDF needs a password." : "The PDF is damaged.");
  }
}
