import type { SchemaForm } from "../schemas/forms.js";

/** How one provider's Chat Completions differs from the common form. */
export interface Dialect {
  /** Defaults to `max_tokens`. */
  readonly capField?: "max_completion_tokens";
  /** It refuses a turn of calls without `reasoning_content`, even one that another model made. */
  readonly needsReasoning?: boolean;
  /** It refuses a turn of calls without a thought signature, even one that another model made. */
  readonly needsSignature?: boolean;
  /** Defaults to `standard`. */
  readonly schemaForm?: SchemaForm;
  /** The wait for each chunk, where the server is slow by nature. */
  readonly idleMs?: number;
}

/** Who is being spoken to. */
export interface ModelDialect extends Dialect {
  /** A preset's name, or else the server's host. Its fields are stored under this key of `echo`. */
  readonly provider: string;
  readonly model: string;
}
