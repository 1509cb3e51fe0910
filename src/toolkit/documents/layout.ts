import { type Cell, isFilled, JUDGED_COLUMNS, type Row, type Table } from "./table.js";

const MAX_TITLE_ROWS = 40;
const SAMPLE_ROWS = 100;
const TOTAL = /^((grand )?totals?|sum|summe|gesamt|合\s*[计計]|[总總]\s*[计計]|总和|汇总)\s*[:：]?$/i;

/** Where the data lies among the rows of a table. */
export interface Layout {
  /** The rows before the header, or before the data if there is no header. */
  readonly above: readonly Row[];
  readonly header: Row | undefined;
  /** The first rows of data, without empty ones. */
  readonly data: readonly Row[];
  /** A closing total and the notes after it. */
  readonly totals: readonly Row[];
  /** Without the header, empty rows and totals. */
  readonly dataRows: number;
}

const hasContent = (row: Row): boolean => row.some(isFilled);
const isNumeric = (cell: Cell): boolean => /^[-+]?\d[\d.,:/ -]{0,40}$/.test(String(cell).trim());
const isYear = (cell: Cell): boolean => /^(19|20)\d\d$/.test(String(cell).trim());
const isAllText = (row: Row): boolean => !row.some((cell) => isNumeric(cell) && !isYear(cell));

export function layoutOf({ rows, tail, filledRows, isPartial }: Table): Layout {
  const top = headerIndex(rows.map((row) => row.slice(0, JUDGED_COLUMNS)));
  const first = rows[top] ?? [];
  const header = isData(first) ? undefined : first;
  const start = header ? top + 1 : top;
  const below = filledRows - rows.slice(0, start).filter(hasContent).length;
  const sample = rows.slice(start).filter(hasContent);
  const totals = isPartial ? [] : closingTotals(tail, sample, below);
  const dataRows = below - totals.length;
  return { above: rows.slice(0, top), header, data: sample.slice(0, dataRows), totals, dataRows };
}

/** The first row that has a cell over nearly every column of the data. A title or a note has fewer. */
function headerIndex(rows: readonly Row[]): number {
  const sample = rows.slice(0, SAMPLE_ROWS).filter(hasContent);
  const wide = sample.filter((row) => row.filter(isFilled).length > 1);
  const first = Math.max(0, rows.findIndex(hasContent));
  if (wide.length < sample.length / 4) return first;
  const usual = Array.from({ length: Math.max(0, ...wide.map(({ length }) => length)) }, (_, column) => column).filter(
    (column) => wide.filter((row) => isFilled(row[column])).length >= wide.length / 2,
  );
  // The column of row labels often has no name.
  const named = usual.length > 1 ? usual.slice(1) : usual;
  const share = (row: Row): number => named.filter((column) => isFilled(row[column])).length / named.length;
  const top = rows.slice(0, MAX_TITLE_ROWS);
  const found = top.findIndex((row, index) => share(row) >= 0.8 && !isCaption(rows, index, share));
  if (found < 0) return first;
  // A header may leave more columns unnamed. Then the row that was found is the first of the data.
  const previous = rows[found - 1] ?? [];
  const isHeaderAbove = previous.filter(isFilled).length > 1 && share(previous) > 0 && isAllText(previous);
  return isHeaderAbove && !isAllText(rows[found] ?? []) ? found - 1 : found;
}

/** A row such as `Exported:, 2025-03-01`, which is as wide as a narrow table. */
function isCaption(rows: readonly Row[], index: number, share: (row: Row) => number): boolean {
  const row = rows[index] ?? [];
  const ahead = rows.slice(index + 1, index + MAX_TITLE_ROWS);
  const gap = ahead.findIndex((later) => !hasContent(later));
  const isLabelled = row.some((cell) => /[:：]/.test(String(cell)) && !isNumeric(cell));
  const after = (isLabelled || gap < 0 ? ahead : ahead.slice(gap)).filter(hasContent);
  if (!isLabelled && (gap < 0 || gap > 3 || (gap > 0 && isAllText(row)))) return false;
  const next = after.findIndex((later) => share(later) === 1 && isAllText(later));
  const body = after.slice(next + 1);
  // Only a row of names over columns of numbers is sure to be a better header.
  const isOverNumbers = (cell: Cell, column: number): boolean =>
    /\p{L}{2}/u.test(String(cell)) && body.every((later) => isNumeric(later[column] ?? "") || !isFilled(later[column]));
  return next >= 0 && next <= (isLabelled ? 3 : 0) && !body.every(isAllText) && !!after[next]?.some(isOverNumbers);
}

/** Names may be years or 0, 1, 2, so only a row of other numbers is surely no header. */
function isData(row: Row): boolean {
  const isCounting = row.every((cell, column) => Number(cell) === Number(row[0]) + column);
  return row.length > 1 && row.every(isNumeric) && !row.every(isYear) && !isCounting;
}

function closingTotals(tail: readonly Row[], sample: readonly Row[], count: number): readonly Row[] {
  const isTotal = (row: Row): boolean => TOTAL.test(String(row.find(isFilled)).trim());
  const at = tail.findLastIndex(isTotal);
  const closing = at < 0 ? [] : tail.slice(at);
  const before = [...sample.slice(0, count - closing.length), ...tail.slice(0, Math.max(at, 0))];
  const isNote = (row: Row): boolean => row.filter(isFilled).length === 1;
  // Where the label occurs earlier too, it is a value like any other.
  return count > closing.length + 1 && closing.slice(1).every(isNote) && !before.some(isTotal) ? closing : [];
}
