export type TeamEvent = { runId: string; at: number; cursor: string } & (
  | {
      type: "plan.made";
      tasks: { id: string; description: string; dependsOn: string[]; role?: string }[];
      finalGoalCheck: string;
    }
  | { type: "task.moved"; taskId: string; to: string; reason?: string }
  | { type: "task.assigned"; taskId: string; role: string; childRunId: string }
  | { type: "task.completed"; taskId: string; summary: string; files: string[] }
  | { type: "review.result"; taskId?: string; pass: boolean; feedback: string }
  | { type: "child.started"; childRunId: string; agent: string; callId?: string; taskId?: string }
  | { type: "child.finished"; childRunId: string; status: "completed" | "failed" | "cancelled" }
);
export type ChildDelta = { type: "child.delta"; runId: string; text: string };
