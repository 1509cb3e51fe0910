import type { Middleware, ToolInvocation, ToolOutcome } from "../core/extension.js";
import type { Policy } from "../core/policy.js";
import type { RunContext } from "../core/program.js";
import type { Services } from "../core/tool.js";
import type { Guard } from "./execution.js";
import type { Toolbox } from "./toolbox.js";

/** What all calls of one agent share. */
export interface CallSettings {
  readonly toolbox: Toolbox;
  readonly policy: Policy;
  readonly services: Services;
  readonly middleware: readonly Middleware<ToolInvocation, ToolOutcome>[];
  readonly guards: readonly Guard[];
  readonly parallel: boolean;
  /** No tool's `confirmation` or `describe` is asked, as in a replay, which has no workspace. */
  readonly ignoresConcerns?: true;
}

/** What the call pipeline needs from the run that it serves. */
export interface CallHost
  extends Pick<
    RunContext,
    | "info"
    | "state"
    | "run"
    | "store"
    | "clock"
    | "signal"
    | "output"
    | "schedules"
    | "scope"
    | "children"
    | "commit"
    | "checkMayStart"
    | "reportLate"
  > {
  readonly calls: CallSettings;
}
