/** Which pages or slides to read, numbered from 1. */
export interface PageRange {
  readonly first: number;
  readonly last: number;
  /** Reading stops after the page that brings the text to this length. */
  readonly maxChars: number;
}

export interface Page {
  readonly number: number;
  /** Empty for a scan. */
  readonly text: string;
}

export interface Pages {
  /** In the whole document. */
  readonly count: number;
  readonly pages: readonly Page[];
}

export function pageText(unit: "page" | "slide", { number, text }: Page, ifEmpty: string): string {
  return `--- ${unit === "page" ? "Page" : "Slide"} ${number} ---\n${text || ifEmpty}`;
}
