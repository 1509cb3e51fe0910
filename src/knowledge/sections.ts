import { tail } from "../core/text.js";

const MAX_HEADING_CHARS = 200;

/** A part of a document that one citation can name. */
export interface Section {
  readonly page?: number;
  readonly heading?: string;
  readonly text: string;
}

interface Heading {
  readonly level: number;
  readonly title: string;
}

const FRONT_MATTER = /^---\n[\w-]+:.*?\n---(?=\n|$)/s;
const FENCE = /^ {0,3}(`{3,}(?!.*`)|~{3,})/;
/** Chinese writers often leave out the space. */
const HASHES = /^ {0,3}(#{1,6})(?:[ \t\u3000]+|(?=\p{sc=Han}))(\S.*)$/u;
const UNDERLINE = /^ {0,3}(={2,}|-{2,})[ \t]*$/;
const OTHER_BLOCK = /^( {4}|\s*([-*+]\s|\d+[.)]\s|[>|`~]|-{2,}))/;

/** Cuts Markdown at its headings. A section's heading includes those above it: "Returns > Shoes". */
export function sectionsOf(markdown: string): Section[] {
  const front = FRONT_MATTER.exec(markdown)?.[0] ?? "";
  const sections: Section[] = [{ text: front }];
  let path: Heading[] = [];
  let body: string[] = [];
  let fence: string | undefined;

  function endSection(nextLevel: number): void {
    const own = path.at(-1);
    // A heading with nothing under it would otherwise be lost.
    const text = body.join("\n").trim() || (own && own.level >= nextLevel ? own.title : "");
    const heading = tail(path.map(({ title }) => title).join(" > "), MAX_HEADING_CHARS);
    sections.push({ ...(heading && { heading }), text });
    body = [];
  }

  for (const line of markdown.slice(front.length).split("\n")) {
    const heading = fence ? undefined : headingAt(line, body);
    if (heading) {
      if (UNDERLINE.test(line)) body.pop();
      endSection(heading.level);
      path = [...path.filter(({ level }) => level < heading.level), heading];
      continue;
    }
    body.push(line);
    const mark = FENCE.exec(line)?.[1];
    if (!fence) fence = mark;
    else if (mark?.startsWith(fence) && line.trim() === mark) fence = undefined;
  }
  endSection(0);
  return sections.filter(({ text }) => text);
}

/** A line that is too long for a heading stays in the text. */
function headingAt(line: string, above: readonly string[]): Heading | undefined {
  if (line.length > MAX_HEADING_CHARS) return undefined;
  const [, hashes, words] = HASHES.exec(line) ?? [];
  if (hashes && words) return { level: hashes.length, title: plain(words.replace(/\s#+\s*$/, "")) };
  const title = above.at(-1) ?? "";
  const isTitle =
    title.trim() && title.length <= MAX_HEADING_CHARS && !above.at(-2)?.trim() && !OTHER_BLOCK.test(title);
  return isTitle && UNDERLINE.test(line) ? { level: line.includes("=") ? 1 : 2, title: plain(title) } : undefined;
}

function plain(title: string): string {
  return title.trim().replace(/^\*\*([^*]+)\*\*$/, "$1");
}
