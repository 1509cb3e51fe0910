export interface Query {
  readonly sql: string;
  readonly maxRows: number;
  readonly maxChars: number;
  readonly timeoutMs: number;
}

export interface Table {
  readonly columns: readonly string[];
  /** At most one more than `maxRows`. The values are JSON. */
  readonly rows: readonly (readonly unknown[])[];
  /** Reading stopped because of the rows' size. */
  readonly isCut: boolean;
}

/** Runs one statement on a connection of its own. What the model can mend is thrown as `invalid_input`. */
export type Driver = (query: Query, signal: AbortSignal) => Promise<Table>;

export const ONLY_READS = "Only one statement that reads, such as SELECT, can run here.";
