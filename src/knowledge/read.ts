import { isUtf8 } from "node:buffer";
import { messageOf, TSManusError } from "../core/errors.js";
import { withDeadline } from "../toolkit/deadline.js";
import { formatOf, MAX_DOCUMENT_BYTES } from "../toolkit/documents/format.js";
import { readPdf } from "../toolkit/documents/pdf.js";
import { readText } from "../toolkit/documents/text.js";
import { readWord } from "../toolkit/documents/word.js";
import { inThread } from "../toolkit/process/thread.js";
import { toMarkdown } from "../toolkit/web/markdown.js";
import { type Section, sectionsOf } from "./sections.js";

const MAX_TEXT_CHARS = 2_000_000;
const HTML_TIMEOUT_MS = 25_000;

const HTML = /\.x?html?$/i;
const PLAIN = /\.te?xt$/i;
/** With Word's old format, so that such a file is reported with what to do about it. */
const OTHERS = /\.(md|markdown|mdx|pdf|docx?)$/i;

export function isDocumentName(name: string): boolean {
  return [HTML, PLAIN, OTHERS].some((ending) => ending.test(name));
}

/** Takes a phrase that completes "... cannot be read: ", as the readers give. */
export function unreadable(problem: string): TSManusError {
  return new TSManusError("invalid_input", problem);
}

export function checkSize(bytes: number): void {
  if (bytes <= MAX_DOCUMENT_BYTES) return;
  throw unreadable(`at ${bytes} bytes it is over the limit of ${MAX_DOCUMENT_BYTES / 2 ** 20} MiB`);
}

/** PDF and Word are known by their content, and HTML and plain text by their names. Any other text is Markdown. */
export async function readSections(name: string, content: Buffer | string, signal: AbortSignal): Promise<Section[]> {
  if (typeof content === "string") return textSections(name, content, signal);
  checkSize(content.length);
  const format = await formatOf(content);
  if (format === "pdf") return pdfSections(content, signal);
  if (format === "word") return sectionsOf(cleaned(await readWord(content, signal)));
  if (format) throw unreadable("it is not Markdown, text, HTML, PDF or Word");
  if (/\.(pdf|docx?)$/i.test(name)) throw unreadable("it is damaged, or not of the kind that its name says");
  return textSections(name, await decoded(name, content), signal);
}

async function textSections(name: string, text: string, signal: AbortSignal): Promise<Section[]> {
  if (PLAIN.test(name)) return [{ text: cleaned(text) }];
  return sectionsOf(cleaned(HTML.test(name) && text.trim() ? await markdownOf(text, signal) : text));
}

async function pdfSections(bytes: Buffer, signal: AbortSignal): Promise<Section[]> {
  const range = { first: 1, last: Number.POSITIVE_INFINITY, maxChars: MAX_TEXT_CHARS };
  const { count, pages } = await readPdf(bytes, range, signal);
  if (pages.length < count) throw tooLong();
  if (pages.every(({ text }) => !text)) throw unreadable("it has no text. It may be a scan");
  return pages.map(({ number, text }) => ({ page: number, text: cleaned(text) }));
}

async function decoded(name: string, bytes: Buffer): Promise<string> {
  if (HTML.test(name) && !isUtf8(bytes)) {
    const { decodePage } = await import("../toolkit/web/charset.js");
    const asDeclared = decodePage(bytes, true);
    if (!asDeclared.includes("\ufffd")) return asDeclared;
  }
  const found = await readText(bytes);
  if (!found) throw unreadable("it has NUL bytes, or an unknown encoding. Save it as text in UTF-8");
  return found.text;
}

/** The whole page, since a search for its main text may drop a part that holds an answer. */
async function markdownOf(html: string, signal: AbortSignal): Promise<string> {
  const message = `reading it took longer than the limit of ${HTML_TIMEOUT_MS / 1000} s`;
  const { title, markdown } = await withDeadline({ ms: HTML_TIMEOUT_MS, message, signal }, (limited) =>
    inThread(toMarkdown, limited, (ask) => ask({ html, url: "about:blank", isWhole: true })),
  ).catch((error: unknown) => {
    throw unreadable(messageOf(error).replace(/\.?(\n.*)?$/s, ""));
  });
  if (!markdown.trim()) throw unreadable("it has no text. It may need JavaScript");
  return title ? `# ${title}\n\n${markdown}` : markdown;
}

/** With one kind of line end, and without what PostgreSQL cannot store. */
function cleaned(text: string): string {
  if (text.length > MAX_TEXT_CHARS) throw tooLong();
  return text.replace(/\r\n?/g, "\n").replace(/[\0\ufeff\p{Cs}]/gu, "");
}

function tooLong(): TSManusError {
  return unreadable(`its text is over the limit of ${MAX_TEXT_CHARS} characters. Cut it into several documents`);
}
