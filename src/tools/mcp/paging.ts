// The two notices are the reference fetch server's to the letter, since prompts and clients look for them.

/** The offset that lies `count` characters on. Counting code points, as the reference server does, splits none. */
function advance(text: string, from: number, count: number): number {
  let at = from;
  for (let left = count; left > 0 && at < text.length; left--) at += (text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1;
  return at;
}

export function chunkOf(text: string, startIndex: number, maxLength: number): string {
  const start = advance(text, 0, startIndex);
  if (start === text.length) return "<error>No more content available.</error>";
  const end = advance(text, start, maxLength);
  if (end === text.length) return text.slice(start);
  const notice = `Content truncated. Call the fetch tool with a start_index of ${startIndex + maxLength} to get more content.`;
  return `${text.slice(start, end)}\n\n<error>${notice}</error>`;
}
