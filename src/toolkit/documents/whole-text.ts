import type { Format } from "./format.js";
import { type Pages, pageText } from "./pages.js";
import { readPdf } from "./pdf.js";
import { readSlides } from "./slides.js";
import { isFilled, rowText } from "./table.js";
import { sheetTitle } from "./table-summary.js";
import { readWord } from "./word.js";
import { readWorkbook } from "./workbook.js";

const MAX_SHEET_ROWS = 5000;

/** A document as one text. It says where it leaves pages or rows out, and may be somewhat longer than `maxChars`. */
export async function wholeText(
  bytes: Uint8Array,
  format: Exclude<Format, "image">,
  maxChars: number,
  signal: AbortSignal,
): Promise<string> {
  const range = { first: 1, last: Number.POSITIVE_INFINITY, maxChars };
  if (format === "word") return readWord(bytes, signal);
  if (format === "pdf") return joined("page", await readPdf(bytes, range, signal));
  if (format === "slides") return joined("slide", await readSlides(bytes, range, signal));
  const sheets = await readWorkbook(bytes, { first: 1, last: MAX_SHEET_ROWS }, signal);
  return sheets
    .map((sheet) => {
      const isCut = sheet.isPartial || sheet.rows.length < sheet.lastRow;
      const title = `--- ${sheetTitle(sheet)}${isCut ? `, only the first ${sheet.rows.length} rows` : ""} ---`;
      return [title, ...sheet.rows.filter((row) => row.some(isFilled)).map((row) => rowText(row))].join("\n");
    })
    .join("\n");
}

function joined(unit: "page" | "slide", { count, pages }: Pages): string {
  const cut = pages.length < count ? [`[Cut: these are the first ${pages.length} of ${count} ${unit}s.]`] : [];
  return [...cut, ...pages.map((page) => pageText(unit, page, "[No text.]"))].join("\n");
}
