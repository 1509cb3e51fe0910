import { legacyHookDecode, normalizeEncoding } from "@exodus/bytes/encoding.js";
// @ts-expect-error The package has no types.
import sniffEncoding from "html-encoding-sniffer";

/** Finds the charset of a `<meta>` in the first 1,024 bytes. */
const sniff = sniffEncoding as (bytes: Uint8Array, options: { defaultEncoding: string }) => string;

const HEAD_BYTES = 100_000;

/** As in a browser, a byte order mark counts first, then the header's `label`, then the text. The default is UTF-8. */
export function decodePage(bytes: Buffer, isHtml: boolean, label: string = ""): string {
  const encoding = normalizeEncoding(label) ?? normalizeEncoding(declaredIn(bytes, isHtml) ?? "");
  return legacyHookDecode(bytes, encoding ?? "utf-8");
}

function declaredIn(bytes: Buffer, isHtml: boolean): string | undefined {
  const head = bytes.toString("latin1", 0, HEAD_BYTES);
  const inXml = /^<\?xml[^>]*encoding=["']([\w-]+)/.exec(head)?.[1];
  if (!isHtml) return inXml;
  // Browsers also obey a <meta> that comes after a long script or comment.
  const late = bytes.subarray(Math.max(0, head.search(/<meta\s[^<>]*charset/i)));
  return sniff(bytes, { defaultEncoding: sniff(late, { defaultEncoding: inXml ?? "utf-8" }) });
}
