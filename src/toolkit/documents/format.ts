import { TSManusError } from "../../core/errors.js";

export const MAX_DOCUMENT_BYTES = 64 * 1024 * 1024;
const MAX_UNPACKED_BYTES = 256 * 1024 * 1024;
const MAX_PARTS = 20_000;

export type Format = "pdf" | "word" | "slides" | "workbook" | "image";

/** How such files begin, read as Latin-1. */
const IMAGE = /^(\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP|BM.{4}\0{4})/s;
const PDF = /^\s{0,16}%PDF-\d/;
const COMPOUND_FILE = /^\xd0\xcf.\xe0\xa1\xb1/s;

const MAIN_PARTS: readonly (readonly [Format, RegExp])[] = [
  ["word", /^word\/document\d*\.xml$/],
  ["slides", /^ppt\/presentation\.xml$/],
  ["workbook", /^xl\/workbook\.(xml|bin)$/],
];

/** Whether a file that begins so may have a format. Its first 64 bytes are enough. */
export function mayBeDocument(bytes: Buffer): boolean {
  const start = bytes.toString("latin1", 0, 64);
  return isZip(bytes) || [IMAGE, PDF, COMPOUND_FILE].some((signature) => signature.test(start));
}

/**
 * Goes by the content, since names and media types are often wrong. A document that is known not to be readable is
 * `invalid_input`, with a phrase that completes "... cannot be read: ", as from every reader.
 */
export async function formatOf(bytes: Buffer): Promise<Format | undefined> {
  const start = bytes.toString("latin1", 0, 64);
  if (IMAGE.test(start)) return "image";
  if (PDF.test(start)) return "pdf";
  if (COMPOUND_FILE.test(start)) return compoundFormat(bytes);
  return isZip(bytes) ? archiveFormat(bytes) : undefined;
}

function isZip(bytes: Buffer): boolean {
  return bytes.toString("hex", 0, 4) === "504b0304";
}

function compoundFormat(bytes: Buffer): Format | undefined {
  const has = (stream: string): boolean => bytes.includes(`${stream}\0`, 0, "utf16le");
  if (has("EncryptedPackage")) throw unreadable("it is protected by a password");
  if (has("WordDocument")) throw unreadable("it is in Word's old format. Ask for it as .docx or PDF");
  if (has("PowerPoint Document")) throw unreadable("it is in PowerPoint's old format. Ask for it as .pptx or PDF");
  return has("Workbook") || has("Book") ? "workbook" : undefined;
}

/** Unpacks nothing. An archive that understates its sizes meets the memory limit of its reader. */
async function archiveFormat(bytes: Buffer): Promise<Format | undefined> {
  const { unzipSync } = await import("fflate");
  let format: Format | undefined;
  let [parts, size] = [0, 0];
  try {
    unzipSync(bytes, {
      filter({ name, originalSize }) {
        if (++parts > MAX_PARTS) throw unreadable(`it has more parts than the limit of ${MAX_PARTS}`);
        size += originalSize;
        format ??= MAIN_PARTS.find(([, part]) => part.test(name))?.[0];
        if (name === "content.xml" && bytes.includes("opendocument.spreadsheet")) format ??= "workbook";
        return false;
      },
    });
  } catch (error) {
    throw error instanceof TSManusError ? error : unreadable("it is damaged or incomplete");
  }
  if (format && size > MAX_UNPACKED_BYTES) {
    throw unreadable(`it unpacks to ${size} bytes, over the limit of ${MAX_UNPACKED_BYTES / 2 ** 20} MiB`);
  }
  return format;
}

function unreadable(problem: string): TSManusError {
  return new TSManusError("invalid_input", problem);
}
