import { isolated } from "../process/isolated.js";

const MAX_CHARS = 32_000_000;

/** The body of a .docx file for a person to read, with its pictures inside. Its links are not checked. */
export function readWordAsHtml(bytes: Uint8Array, signal?: AbortSignal): Promise<string> {
  return isolated(convert, { bytes, maxChars: MAX_CHARS }, signal);
}

async function convert(question: { bytes: Uint8Array; maxChars: number }, load: NodeJS.Require): Promise<string> {
  const mammoth = load("mammoth") as typeof import("mammoth");
  const styleMap = ["p[style-name='Title'] => h1:fresh", "u => u"];
  const { value } = await mammoth.convertToHtml({ buffer: Buffer.from(question.bytes) }, { styleMap });
  if (value.length <= question.maxChars) return value;
  throw new Error(`with its pictures it is over the limit of ${question.maxChars} characters`);
}
