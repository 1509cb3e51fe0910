import { TSManusError } from "../../core/errors.js";
import { MAX_FILE_BYTES } from "../editor/text-file.js";
import { readStart } from "../workspace/disk.js";
import type { Location } from "../workspace/workspace.js";
import { type Format, formatOf, MAX_DOCUMENT_BYTES, mayBeDocument } from "./format.js";

export interface Source {
  /** A document is whole. Of any other large file this is the start, up to a line's end where it has one. */
  readonly bytes: Buffer;
  readonly size: number;
  readonly format?: Format;
}

export const isTableName = (name: string): boolean => /\.(csv|tsv|tab|psv)$/i.test(name);

/** Reads a file of the workspace, and finds its format. */
export async function readSource(file: Location): Promise<Source> {
  const { bytes, stats } = await readStart(file, MAX_FILE_BYTES);
  const { size } = stats;
  if (!mayBeDocument(bytes)) return { bytes: size > bytes.length ? wholeLines(bytes) : bytes, size };
  if (size > MAX_DOCUMENT_BYTES) {
    const problem = `${file.name} cannot be read: at ${size} bytes it is over the limit of ${MAX_DOCUMENT_BYTES / 2 ** 20} MiB`;
    throw new TSManusError("invalid_input", `${problem}. Use python_execute.`);
  }
  const whole = size > bytes.length ? (await readStart(file, MAX_DOCUMENT_BYTES)).bytes : bytes;
  return { bytes: whole, size, format: await naming(file.name, formatOf(whole)) };
}

/** Makes a whole sentence of a reader's refusal. */
export async function naming<Result>(name: string, reading: Promise<Result>): Promise<Result> {
  try {
    return await reading;
  } catch (cause) {
    if (!(cause instanceof TSManusError) || cause.code !== "invalid_input") throw cause;
    throw new TSManusError("invalid_input", `${name} cannot be read: ${cause.message}.`, { cause });
  }
}

/** Half a character at the end would make UTF-8 look like another encoding. */
function wholeLines(bytes: Buffer): Buffer {
  const end = bytes.lastIndexOf("\n");
  return bytes.subarray(0, end > bytes.length / 2 ? end : bytes.findLastIndex((byte) => (byte & 0xc0) !== 0x80));
}
