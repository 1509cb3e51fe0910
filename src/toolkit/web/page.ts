import type { IncomingMessage } from "node:http";
import { MIMEType } from "node:util";
import { messageOf, TSManusError } from "../../core/errors.js";
import { head } from "../../core/text.js";
import { knownEncoding, TRY_AN_ENCODING } from "../encoding.js";
import { inThread } from "../process/thread.js";
import type { Allows } from "./allow-list.js";
import { decodePage } from "./charset.js";
import { open } from "./download.js";
import { readBody } from "./http.js";
import { type Html, toMarkdown } from "./markdown.js";

const MAX_TEXT_CHARS = 500_000;
const BINARY_TYPES = /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|zip|gzip|msword|vnd\.(ms-|openxml)))/;

export interface PageRequest {
  readonly url: string;
  readonly isWhole: boolean;
  readonly encoding?: string;
  readonly allows: Allows;
  readonly maxBytes: number;
}

/** What another attempt would not change is `invalid_input`. */
export async function readPage(request: PageRequest, signal: AbortSignal): Promise<string> {
  const encoding = request.encoding ? knownEncoding(request.encoding) : undefined;
  const { url, response } = await open(request.url, request.allows, signal);
  const type = typeOf(response);
  const notText = (): TSManusError =>
    new TSManusError("invalid_input", `${url} is not text (${type?.essence ?? "no type"}), so it cannot be read.`);
  try {
    checkStatus(url, response);
    if (type && BINARY_TYPES.test(type.essence)) throw notText();
  } catch (error) {
    response.destroy();
    throw error;
  }
  const { bytes, isCut } = await readBody(response, request.maxBytes);
  const isHtml = type ? type.subtype.includes("html") : /^\s*<(!doctype )?html/i.test(bytes.toString("utf8", 0, 200));
  const source = decodePage(bytes, isHtml, encoding ?? type?.params.get("charset") ?? undefined);
  if ((!isHtml && source.includes("\0")) || source.startsWith("%PDF-")) throw notText();
  const text = isHtml ? await convert({ html: source, url: url.href, isWhole: request.isWhole }, signal) : source;
  return [
    `URL: ${url}`,
    text.slice(0, -1).includes("\ufffd") && `[Some characters could not be decoded. ${TRY_AN_ENCODING}.]`,
    head(text, MAX_TEXT_CHARS).trim() || "[The page has no text. It may need JavaScript.]",
    text.length > MAX_TEXT_CHARS && `[Cut: these are the first ${MAX_TEXT_CHARS} of ${text.length} characters.]`,
    isCut && `[Cut: only the first ${request.maxBytes} bytes of the page were read.]`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

function typeOf(response: IncomingMessage): MIMEType | undefined {
  try {
    return new MIMEType(response.headers["content-type"] ?? "");
  } catch {
    return undefined;
  }
}

function checkStatus(url: URL, { statusCode = 0 }: IncomingMessage): void {
  if (statusCode >= 200 && statusCode < 300) return;
  const problem = `${url} answered with status ${statusCode}.`;
  throw statusCode >= 500 || statusCode === 429 ? new Error(problem) : new TSManusError("invalid_input", problem);
}

async function convert(page: Html, signal: AbortSignal): Promise<string> {
  try {
    const { title, markdown } = await inThread(toMarkdown, signal, (ask) => ask(page));
    return title && markdown.trim() ? `# ${title}\n\n${markdown}` : markdown;
  } catch (cause) {
    const problem = messageOf(cause).split("\n")[0];
    throw new TSManusError("invalid_input", `${page.url} could not be turned into text: ${problem}`, { cause });
  }
}
