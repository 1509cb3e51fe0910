import type { Json } from "./json.js";

interface RequestBase {
  readonly id: string;
  readonly runId: string;
  readonly callId: string;
  readonly tool: string;
  /** The exact input of the call, after validation. */
  readonly input: Json;
  /** In milliseconds since the epoch, as all times are. */
  readonly openedAt: number;
  /** Present where a child of the run asks. `callId` is then a call of that child. */
  readonly origin?: { readonly runId: string; readonly agent: string; readonly taskId?: string };
}

/** Something that a run needs from a person. */
export type Request =
  | (RequestBase & {
      readonly kind: "approval";
      readonly reason?: string;
      readonly expiresAt: number;
      /** Present on a confirmation, which only the run's own user may answer. */
      readonly approver?: "requester";
    })
  | (RequestBase & {
      readonly kind: "question";
      readonly question: string;
      /** No model is available. The question is for an `approver`, whose text becomes the run's answer. */
      readonly handOver?: true;
    })
  | (RequestBase & {
      readonly kind: "outcome";
      /** Why the outcome is unknown. */
      readonly reason: string;
      /** The key that the call was given, to look for in the downstream service. */
      readonly idempotencyKey: string;
      /** What the call returned after it had been given up, if it has. */
      readonly late?: { readonly happened: boolean; readonly output: string };
    });

export type ApprovalAnswer = { readonly approve: boolean; readonly reason?: string };
export type QuestionAnswer = { readonly text: string };
export type OutcomeAnswer = { readonly happened: boolean; readonly result?: Json };
export type Answer = ApprovalAnswer | QuestionAnswer | OutcomeAnswer;

export function isConfirmation(request: Request): boolean {
  return request.kind === "approval" && request.approver === "requester";
}

/** Whether the run's own user answers it. By default the other requests are for an approver. */
export function isForUser(request: Request): boolean {
  return request.kind === "question" ? !request.handOver : isConfirmation(request);
}
