import { z } from "zod";
import { hasCode, messageOf } from "../../core/errors.js";
import { head } from "../../core/text.js";
import { readDelimited } from "../../toolkit/documents/delimited.js";
import { MAX_DOCUMENT_BYTES } from "../../toolkit/documents/format.js";
import { layoutOf } from "../../toolkit/documents/layout.js";
import { readPdf } from "../../toolkit/documents/pdf.js";
import { readSlides } from "../../toolkit/documents/slides.js";
import { isTableName, naming, readSource, type Source } from "../../toolkit/documents/source.js";
import { isFilled, type Row, type Table } from "../../toolkit/documents/table.js";
import { SUMMARY_ROWS } from "../../toolkit/documents/table-summary.js";
import { readText } from "../../toolkit/documents/text.js";
import { readWordAsHtml } from "../../toolkit/documents/word-html.js";
import { readWorkbook } from "../../toolkit/documents/workbook.js";
import { errnoOf } from "../../toolkit/workspace/disk.js";
import { type FoundFile, noSuchFile } from "../session-files.js";

const MAX_COLUMNS = 200;
const MAX_CELLS = 30_000;
const MAX_CELL_CHARS = 2_000;
const MAX_TEXT_CHARS = 500_000;
const PDF_PAGES = 4;
const SLIDES = 50;

const Cells = z.array(z.string());
const TablePreview = z.object({
  name: z.string().optional(),
  isHidden: z.boolean().optional(),
  above: Cells,
  header: Cells.optional(),
  rows: z.array(Cells),
  totals: z.array(Cells),
  rowCount: z.number().optional(),
  columnCount: z.number(),
  hasOpenQuote: z.boolean().optional(),
});
const PagePreview = z.object({ number: z.number(), text: z.string(), image: z.string().optional() });

export const FilePreview = z
  .discriminatedUnion("kind", [
    z.object({ kind: z.literal("tables"), tables: z.array(TablePreview) }),
    z.object({ kind: z.literal("text"), text: z.string(), isPartial: z.boolean() }),
    z.object({ kind: z.literal("document"), html: z.string() }),
    z.object({ kind: z.literal("pages"), count: z.number(), pages: z.array(PagePreview) }),
    z.object({ kind: z.literal("none"), reason: z.string().optional() }),
  ])
  .meta({ id: "FilePreview" });

type Preview = z.output<typeof FilePreview>;

/** Uses the agent's own readers, so that a person and the model find the same header, rows and text. */
export async function previewOf(file: FoundFile, page: number, signal: AbortSignal): Promise<Preview> {
  try {
    return await naming(file.name, read(file.name, await readSource(file), page, signal));
  } catch (error) {
    if (errnoOf(error) === "ENOENT") throw noSuchFile(file.name);
    if (signal.aborted) return { kind: "none" };
    if (!hasCode(error, "invalid_input")) throw error;
    const isTooLarge = file.stats.size > MAX_DOCUMENT_BYTES;
    const limit = `${file.name} is over the limit of ${MAX_DOCUMENT_BYTES / 2 ** 20} MiB for a preview.`;
    return { kind: "none", reason: isTooLarge ? limit : messageOf(error) };
  }
}

async function read(name: string, source: Source, first: number, signal: AbortSignal): Promise<Preview> {
  const { bytes } = source;
  switch (source.format) {
    case "image":
      return { kind: "none" };
    case "workbook": {
      const sheets = await readWorkbook(bytes, { first: 1, last: SUMMARY_ROWS }, signal);
      const tables = sheets.map((sheet) => ({ name: sheet.name, isHidden: sheet.isHidden, ...tableOf(sheet) }));
      return { kind: "tables", tables };
    }
    case "word":
      return { kind: "document", html: await readWordAsHtml(bytes, signal) };
    case "pdf": {
      const range = { first, last: first + PDF_PAGES - 1, maxChars: MAX_TEXT_CHARS };
      const { count, pages, pictures = [] } = await readPdf(bytes, { ...range, drawPages: true }, signal);
      const images = pictures.map((picture) => `data:image/webp;base64,${Buffer.from(picture).toString("base64")}`);
      return { kind: "pages", count, pages: pages.map((page, index) => ({ ...page, image: images[index] })) };
    }
    case "slides": {
      const range = { first, last: first + SLIDES - 1, maxChars: MAX_TEXT_CHARS };
      const { count, pages } = await readSlides(bytes, range, signal);
      return { kind: "pages", count, pages: [...pages] };
    }
    default:
      return readPlain(name, source, signal);
  }
}

async function readPlain(name: string, { bytes, size }: Source, signal: AbortSignal): Promise<Preview> {
  const { text } = (await readText(bytes)) ?? {};
  if (text === undefined) return { kind: "none" };
  const isPartial = size > bytes.length;
  // Many programs export delimited text under Excel's ending.
  if (isTableName(name) || (/\.xls$/i.test(name) && !/^\s*</.test(text))) {
    const table = await readDelimited({ text, isPartial, maxRows: SUMMARY_ROWS }, signal);
    return { kind: "tables", tables: [{ ...tableOf(table), hasOpenQuote: table.hasOpenQuote }] };
  }
  // A page runs only if it is whole, and one with a chart library inside has several megabytes.
  const shown = /\.html?$/i.test(name) ? text : head(text, MAX_TEXT_CHARS);
  return { kind: "text", text: shown, isPartial: isPartial || shown.length < text.length };
}

function tableOf(table: Table): z.output<typeof TablePreview> {
  const { above, header, data, totals, dataRows } = layoutOf(table);
  const columnCount = Math.max(
    header?.length ?? 0,
    ...[...data, ...totals].map((row) => row.findLastIndex(isFilled) + 1),
  );
  const width = Math.min(columnCount, MAX_COLUMNS);
  const cellsOf = (row: Row): string[] => Array.from({ length: width }, (_, column) => cut(String(row[column] ?? "")));
  return {
    above: above.map((row) => cut(row.filter(isFilled).join("  "))).filter(Boolean),
    header: header && cellsOf(header),
    rows: data.slice(0, MAX_CELLS / Math.max(width, 1)).map(cellsOf),
    totals: totals.map(cellsOf),
    rowCount: table.isPartial ? undefined : dataRows,
    columnCount,
  };
}

function cut(text: string): string {
  return text.length > MAX_CELL_CHARS ? `${head(text, MAX_CELL_CHARS)}…` : text;
}
