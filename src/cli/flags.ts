import type { ReasoningEffort } from "../models/effort.js";

/** The flags of all commands, as parsed. Each command takes some of them. */
export interface Flags {
  readonly config?: string;
  readonly store?: string;
  readonly tenant?: string;
  readonly json?: boolean;

  readonly model?: string;
  readonly reasoningEffort?: ReasoningEffort;
  readonly maxOutputTokens?: number;
  readonly actions?: "tools" | "code";
  readonly mcp?: readonly string[];
  readonly browser?: boolean;
  readonly showBrowser?: boolean;
  readonly yes?: boolean;
  readonly maxSteps?: number;
  readonly tokenBudget?: number;

  readonly workspace?: string;
  readonly file?: readonly string[];
  readonly session?: string;
  readonly continue?: boolean;
  readonly agent?: string;
  readonly team?: boolean;

  readonly reason?: string;
  readonly happened?: boolean;
  readonly notHappened?: boolean;
  readonly result?: string;
  readonly idempotencyKey?: string;
  readonly user?: string;

  readonly status?: string;
  readonly before?: string;
  readonly limit?: number;
  readonly full?: boolean;

  readonly from?: string;
  readonly to?: string;
  readonly memories?: boolean;

  readonly all?: boolean;
  readonly test?: string;
  readonly middleware?: boolean;

  readonly case?: readonly string[];
  readonly repeat?: number;
  readonly minPass?: number;
  readonly resume?: string;

  readonly cwd?: string;
  readonly port?: number;
  readonly host?: string;
  readonly logLevel?: string;
  readonly queue?: string;
  readonly concurrency?: number;
}
