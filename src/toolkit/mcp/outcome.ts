import type { CallToolResult } from "@modelcontextprotocol/client";
import type { Pause } from "./elicitation/rounds.js";

interface Answered {
  readonly kind: "answered";
  readonly result: CallToolResult;
  /** That of the connection which gave the result, whose keys may be newer than the tool. */
  readonly mask?: (text: string) => string;
}

/** `rejected` and `undelivered` calls did nothing. Of a `lost` one, nobody knows. */
interface Failed {
  readonly kind: "rejected" | "undelivered" | "lost";
  readonly reason: string;
}

interface Asks {
  readonly kind: "asks";
  readonly pause: Pause;
  /** What was wrong with the user's last answer. */
  readonly problem?: string;
  /** The tool did not stop at its question, and came to this. */
  readonly wentOn?: Answered;
}

export type CallOutcome = Answered | Failed | Asks;

/** What one request came to. `requests` are the server's own, by its keys. */
export type Sent =
  | Answered
  | Failed
  | { readonly kind: "input"; readonly requests: object; readonly requestState?: string }
  | { readonly kind: "visit"; readonly requests: object; readonly requestState?: undefined };
