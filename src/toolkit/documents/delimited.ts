import { nodeRequire, packageFolder } from "../../packaging/location.js";
import { isolated } from "../process/isolated.js";
import type { Table } from "./table.js";

/** Parsing this much takes less time than starting a process. */
const MAX_INLINE_CHARS = 100_000;

export interface Delimited extends Table {
  readonly separator: string;
  /** A quote is never closed, so the rest of the file was taken as one cell. */
  readonly hasOpenQuote: boolean;
}

interface Question {
  readonly text: string;
  /** The text is only the start of the file. */
  readonly isPartial: boolean;
  readonly maxRows: number;
}

/** Finds the separator of CSV text, and gives its first rows. */
export async function readDelimited(question: Question, signal?: AbortSignal): Promise<Delimited> {
  return question.text.length <= MAX_INLINE_CHARS
    ? parse(question, nodeRequire(packageFolder("Reading a CSV file")))
    : isolated(parse, question, signal);
}

function parse({ text: given, isPartial, maxRows }: Question, load: NodeJS.Require): Delimited {
  const SAMPLE_ROWS = 100;
  const MAX_KEPT_CELLS = 30_000;
  const MIN_KEPT_ROWS = 8;
  const TAIL_ROWS = 4;
  const Papa = load("papaparse") as typeof import("papaparse");
  const text = given.replace(/\r\n?/g, "\n");
  const isFilled = (row: string[]): boolean => row.some((cell) => cell.trim());

  // The library's own guess is misled by titles and by decimal commas.
  function evidenceFor(delimiter: string): number {
    const options = { delimiter, newline: "\n", preview: SAMPLE_ROWS, fastMode: false } as const;
    const sample = Papa.parse<string[]>(text, options).data.filter(isFilled);
    const widths = sample.map(({ length }) => length).filter((width) => width > 1);
    if (delimiter !== "," && widths.length < Math.max(sample.length / 3, Math.min(sample.length, 2))) return 0;
    return widths.length + Math.max(0, ...widths.map((width) => widths.filter((other) => other === width).length));
  }
  const best = ["\t", ";", "|", ","]
    .map((delimiter) => ({ delimiter, evidence: evidenceFor(delimiter) }))
    .reduce((a, b) => (b.evidence > a.evidence ? b : a));
  const isOneColumnOfDecimals = /^[^\n,;\t|]+(\n-?\d+(,\d+)?)+\n*$/.test(text.split("\n", SAMPLE_ROWS).join("\n"));
  const separator = best.evidence === 0 ? "," : isOneColumnOfDecimals ? ";" : best.delimiter;

  const rows: string[][] = [];
  const tail: string[][] = [];
  let [filledRows, emptyRows, cells, hasOpenQuote] = [0, 0, 0, false];
  Papa.parse<string[]>(text, {
    delimiter: separator,
    newline: "\n",
    fastMode: false,
    step({ data: row, errors }) {
      hasOpenQuote ||= !isPartial && errors.some(({ code }) => code === "MissingQuotes");
      if (rows.length < maxRows && (cells < MAX_KEPT_CELLS || rows.length < MIN_KEPT_ROWS)) rows.push(row);
      cells += row.length;
      if (isFilled(row)) {
        filledRows++;
        if (tail.push(row) > TAIL_ROWS) tail.shift();
      } else if (row.length > 1) emptyRows++;
    },
  });
  return { separator, rows, tail, filledRows, emptyRows, isPartial, hasOpenQuote };
}
