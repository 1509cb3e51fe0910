import type { Request } from "./requests.js";
import type { RunSummary } from "./result.js";

/** News for the host. It is delivered at least once, and in no certain order. */
export type Notice = {
  /** The same for every delivery of this notice. */
  readonly id: string;
  /** The run as it stood then. For a child's request, it is the run at which the request is answered. */
  readonly run: RunSummary;
} & (
  | { readonly type: "request.opened"; readonly request: Request }
  | { readonly type: "run.finished"; readonly request?: undefined }
);

/** Throw to have the notice delivered again later. `signal` aborts when the attempt is given up. */
export type Notify = (notice: Notice, attempt: { readonly signal: AbortSignal }) => unknown;

export interface UndeliveredNotice extends Pick<Notice, "id" | "type"> {
  readonly runId: string;
  readonly attempts: number;
  /** Of the last attempt that failed. */
  readonly error?: string;
  /** When it is tried again. Absent once it has been given up. */
  readonly nextAt?: number;
}
