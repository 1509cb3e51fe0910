import type { RunInfo } from "./identity.js";
import type { Request } from "./requests.js";
import type { Degraded } from "./resilience.js";
import type { Source } from "./sources.js";
import type { Usage } from "./usage.js";
import type { RunWait } from "./waits.js";

export type RunStatus = "running" | "waiting" | "completed" | "failed" | "cancelled";

/** Later releases may add reasons. */
export type FailureReason =
  | "max_steps"
  | "token_budget"
  | "spending_limit"
  | "step_timeout"
  | "stuck"
  | "output_limit"
  | "invalid_output"
  | "model_error"
  | "gave_up"
  | "task_timeout"
  | "no_plan"
  | "task_failed"
  | "goal_not_met"
  | "workflow_error"
  | "workflow_changed"
  | "tool_missing"
  | "settings_error"
  | "crash_loop"
  | "store_error"
  | "internal_error";

export interface RunError {
  readonly code: string;
  readonly message: string;
}

/** A result that came late, and contradicts what a person or `reconcile` had decided. */
export interface Conflict {
  /** For a child's call, `childRunId:callId`. */
  readonly callId: string;
  readonly tool: string;
  /** What the late result shows. The decision said the opposite. */
  readonly happened: boolean;
}

/** An approval that was granted and not used, because the tool, its schema or the policy had changed since. */
export interface VoidedApproval {
  readonly requestId: string;
  /** For a child's call, `childRunId:callId`. */
  readonly callId: string;
  readonly tool: string;
  /** `invalid`: the input no longer fits. `denied`: the call is no longer allowed. `asked_again`: its input is now another. */
  readonly cause: "invalid" | "denied" | "asked_again";
}

/** Present on a completed run of an agent with `citations`. */
export interface Citations {
  /** The sources that the answer cites. Each is a successful call of this session. */
  readonly sources?: readonly Source[];
  /** Ids that the answer still cites after being sent back, and that are no source's. */
  readonly forgedSources?: readonly string[];
}

interface ResultBase extends Citations {
  readonly runId: string;
  readonly sessionId: string;
  /** The answer or, short of one, the last text that the model wrote. */
  readonly text: string;
  readonly usage: Usage;
  /** The open requests. */
  readonly requests: readonly Request[];
  /** The signals and times that it waits for, in its children too. Absent if there are none. */
  readonly waits?: readonly RunWait[];
  /** The paths that a tool handed back when it ended the run. */
  readonly files?: readonly string[];
  readonly conflicts?: readonly Conflict[];
  readonly voidedApprovals?: readonly VoidedApproval[];
  /** Present if any step, in the run or its children, was taken by a fallback because the model was down. */
  readonly degraded?: Degraded;
}

export type RunResult<Output = unknown> = ResultBase &
  (
    | {
        readonly status: "completed";
        /** For an agent with an `output` schema. */
        readonly output: Output;
        readonly reason?: undefined;
        readonly error?: undefined;
      }
    | {
        readonly status: Exclude<RunStatus, "completed" | "failed">;
        readonly output?: undefined;
        readonly reason?: undefined;
        readonly error?: undefined;
      }
    | {
        readonly status: "failed";
        readonly output?: undefined;
        readonly reason: FailureReason;
        readonly error: RunError;
      }
  );

/** A run as it stands in a list. */
export type RunSummary = RunResult &
  Pick<RunInfo, "parentRunId" | "root"> & {
    /** The agent that has the conversation. */
    readonly agent: string;
    /** The agent that was started, where that has passed the conversation on. */
    readonly via?: string;
    /** The run whose place it has taken. That one, and those between, are no longer part of the conversation. */
    readonly replaces?: string;
    /** Present on a fork's first run, which stands for this run of another session. */
    readonly forkOf?: string;
    /** A chat client's id for the input. */
    readonly messageId?: string;
    readonly tenant: string;
    readonly user: string;
    /** The start of the run's input. */
    readonly title: string;
    readonly traceId: string;
    readonly steps: number;
    readonly startedAt: number;
    readonly updatedAt: number;
  };
