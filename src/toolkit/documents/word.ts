import { isolated } from "../process/isolated.js";

const MAX_CHARS = 16_000_000;

/** The text of a .docx file as Markdown, with its headings, lists, tables, notes and page headers. It has no fixed pages. */
export function readWord(bytes: Uint8Array, signal?: AbortSignal): Promise<string> {
  return isolated(parse, { bytes, maxChars: MAX_CHARS }, signal);
}

/** The little of an element that is used here. The packages lack usable types. */
interface Element {
  readonly textContent: string;
  getElementsByTagName(name: string): Element[];
  getAttribute(name: string): string | null;
}

interface Converter {
  escape(text: string): string;
  addRule(name: string, rule: { filter: string[]; replacement(content: string, element: Element): string }): void;
  turndown(html: string): string;
}

async function parse(question: { bytes: Uint8Array; maxChars: number }, load: NodeJS.Require): Promise<string> {
  const mammoth = load("mammoth") as typeof import("mammoth");
  const Turndown = load("turndown") as new (options: object) => Converter;
  const { value: html } = await mammoth.convertToHtml(
    { buffer: Buffer.from(question.bytes) },
    {
      styleMap: ["p[style-name='Title'] => h1:fresh"],
      convertImage: mammoth.images.imgElement(async () => ({ src: "" })),
    },
  );
  const converter = new Turndown({ headingStyle: "atx", bulletListMarker: "-" });
  // The text is read, not rendered, and backslashes would change names such as total_2025.
  converter.escape = (text) => text;
  const rule = (tags: string[], replacement: (content: string, element: Element) => string): void =>
    converter.addRule(tags.join(), { filter: tags, replacement });
  rule(["img"], (_, image) => `[picture${image.getAttribute("alt") ? `: ${image.getAttribute("alt")}` : ""}]`);
  rule(["table"], (content) => `\n\n${content.trim()}\n\n`);
  rule(["thead", "tbody"], (content) => content);
  rule(["tr"], (content) => `|${content}\n`);
  rule(["td", "th"], (content, cell) => {
    const text = content.trim().replace(/\n+/g, " ").replaceAll("|", "\\|");
    return ` ${text} ${"|".repeat(Math.min(Number(cell.getAttribute("colspan")) || 1, 64))}`;
  });
  // The converter drops an empty cell, which would move the later ones to other columns.
  const body = converter.turndown(html.replace(/(<t[dh][^<>]*>)(?=<\/t[dh]>)/g, "$1\u2060")).replaceAll("\u2060", "");
  const { unzipSync, strFromU8 } = load("fflate") as typeof import("fflate");
  const labels: Record<string, string> = { header: "Page header", footer: "Page footer", comments: "Comment" };
  const kindOf = (name: string): string | undefined => labels[/^word\/([a-z]+)\d*\.xml$/.exec(name)?.[1] ?? ""];
  const { DOMParser } = load("linkedom") as {
    DOMParser: new () => { parseFromString(text: string, type: string): Element };
  };
  // mammoth reads the body alone.
  const margins = Object.entries(unzipSync(question.bytes, { filter: ({ name }) => !!kindOf(name) })).flatMap(
    ([name, xml]) =>
      new DOMParser()
        .parseFromString(strFromU8(xml), "text/xml")
        .getElementsByTagName("w:p")
        .map((paragraph) =>
          paragraph
            .getElementsByTagName("w:t")
            .map((run) => run.textContent)
            .join("")
            .trim(),
        )
        .flatMap((line) => (line ? `[${kindOf(name)}: ${line}]` : [])),
  );
  const markdown = [body, ...new Set(margins)].join("\n\n");
  if (markdown.length > question.maxChars)
    throw new Error(`its text is over the limit of ${question.maxChars} characters`);
  return markdown;
}
