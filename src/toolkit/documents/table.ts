/** An empty cell is `""`, and a date is in ISO form. Only a workbook has numbers. */
export type Cell = string | number;
export type Row = readonly Cell[];

/** Some rows of a sheet or of a CSV file, with figures about the whole. */
export interface Table {
  /** Those that were asked for, empty ones included. */
  readonly rows: readonly Row[];
  /** The last few that are not empty. */
  readonly tail: readonly Row[];
  /** How many are not empty. */
  readonly filledRows: number;
  /** How many have cells, all of them empty. pandas keeps these, unlike blank lines. */
  readonly emptyRows: number;
  /** Only the start was read, so the figures are too low and `tail` is not the end. */
  readonly isPartial: boolean;
}

/** Of a wider table, only so many columns are looked at to judge its form. */
export const JUDGED_COLUMNS = 100;

export const isFilled = (cell: Cell | undefined): boolean => String(cell ?? "").trim() !== "";

/** As a line of CSV. A line end in a cell is written as `\n`. */
export function rowText(row: Row, separator: string = ","): string {
  return row
    .map((cell) => {
      const text = String(cell).replace(/\r\n?|\n/g, "\\n");
      return text.includes(separator) || text.includes('"') ? `"${text.replaceAll('"', '""')}"` : text;
    })
    .join(separator);
}
