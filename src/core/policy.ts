import type { Identity, RunInfo } from "./identity.js";
import type { Request } from "./requests.js";
import type { Effect } from "./tool.js";

export interface PolicyCall extends RunInfo {
  readonly tool: string;
  readonly effect: Effect;
  readonly input: unknown;
}

export type PolicyDecision = "allow" | "deny" | "ask";
export type Verdict = PolicyDecision | { readonly decision: PolicyDecision; readonly reason?: string };

/** @internal No verdict allows the call. */
export function readVerdict(verdict: Verdict | undefined): Exclude<Verdict, string> {
  return typeof verdict === "object" ? verdict : { decision: verdict ?? "allow" };
}

export interface AnswerAttempt {
  readonly identity: Identity;
  readonly request: Request;
  /** The user whose run it is. */
  readonly requester: string;
}

export interface Policy {
  /** The only tools that agents may have. `createRuntime` throws on any other. */
  readonly allowTools?: readonly string[];
  /** The `exec` tools that may run, or `true` for all. */
  readonly grantExec?: boolean | readonly string[];
  /**
   * Asked before a call starts, and again after its approval. Return nothing for the default; a throw denies.
   * `allow` and `ask` grant an `exec` call. No verdict waives the tool's own `approval`.
   */
  readonly check?: (call: PolicyCall) => Verdict | undefined | Promise<Verdict | undefined>;
  /**
   * Who in the run's tenant may see and answer a request. Return nothing to go by the roles and `selfApproval`.
   * It is not asked about a confirmation, which is for the run's own user alone.
   */
  readonly mayAnswer?: (attempt: AnswerAttempt) => boolean | undefined | Promise<boolean | undefined>;
  /** Lets an `approver` approve their own run's calls, and settle their outcomes. Defaults to `false`. */
  readonly selfApproval?: boolean;
  /** An approval that stays open this long is denied. Defaults to 24 hours. */
  readonly approvalTtlMs?: number;
}
