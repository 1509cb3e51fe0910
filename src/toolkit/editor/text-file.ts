export const MAX_FILE_BYTES = 16 * 1024 * 1024;
export const MAX_FILE_SIZE = "16 MiB";

/** The text, with its BOM; or nothing if the bytes are binary or not UTF-8. */
export function decode(bytes: Buffer): string | undefined {
  if (bytes.includes(0)) return undefined;
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** Says what a file that `decode` rejects is, and how to get at it. */
export function describeOther(name: string, bytes: Buffer, size: number): string {
  const start = bytes.subarray(0, 8).toString("hex");
  if (/^(fffe(?!0000)|feff)/.test(start)) {
    return `${name} is UTF-16 text (${size} bytes), not UTF-8. Use python_execute, with encoding="utf-16".`;
  }
  if (bytes.includes(0) || start.startsWith("25504446")) {
    return `${name} is a binary file (${size} bytes, starting with hex ${start}). Use python_execute to work with it.`;
  }
  const advice = 'If it is text, use python_execute with its encoding, such as "gb18030" (GBK) or "cp1252".';
  return `${name} is not UTF-8 (${size} bytes): it is binary, or text in another encoding. ${advice}`;
}
