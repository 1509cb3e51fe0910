import type { EntryBody } from "./entries.js";

/** A field that can hold text from users, models or tools is `content`. Ids, counts and states are `plain`. */
type FieldKind =
  | "plain"
  | "content"
  /** It has fields of both kinds, which the redactor tells apart by their names. */
  | "mixed"
  /** For the journal alone: events leave it out. */
  | "private";

interface EntryType<Body> {
  /** It changes what the index of runs shows. Most of a run's entries do not. */
  readonly isIndexed: boolean;
  /** Watchers get it as an event. */
  readonly isShown: boolean;
  readonly fields: { readonly [Field in Exclude<keyof Body, "type">]-?: FieldKind };
}

const [plain, content, mixed, hidden] = ["plain", "content", "mixed", "private"] as const;

/** How each type of entry is treated outside the fold. A new type or field does not compile until it is listed here. */
export const ENTRY_TYPES = {
  "run.started": {
    isIndexed: true,
    isShown: true,
    fields: {
      agent: plain,
      via: plain,
      replaces: plain,
      forkOf: plain,
      messageId: plain,
      history: mixed,
      branch: hidden,
      identity: plain,
      limits: plain,
      citations: plain,
      key: plain,
      traceparent: plain,
      owner: plain,
      hasFolders: plain,
      allowance: plain,
      input: content,
      context: content,
      memories: content,
      parent: mixed,
    },
  },
  "run.resumed": { isIndexed: true, isShown: true, fields: { owner: plain, limits: plain, allowance: plain } },
  "run.released": { isIndexed: true, isShown: true, fields: { workedMs: plain } },
  "run.waiting": {
    isIndexed: true,
    isShown: true,
    fields: { blockedOn: plain, paused: plain, needs: plain, workedMs: plain },
  },
  "run.woken": { isIndexed: true, isShown: false, fields: {} },
  "run.finished": {
    isIndexed: true,
    isShown: true,
    fields: {
      status: plain,
      usage: plain,
      reason: plain,
      refused: plain,
      retries: hidden,
      by: plain,
      sources: mixed,
      text: content,
      output: content,
      files: content,
      forgedSources: content,
      degraded: mixed,
      error: mixed,
    },
  },
  "run.transferred": {
    isIndexed: true,
    isShown: true,
    fields: { from: plain, to: plain, callId: plain, citations: plain, remembers: plain },
  },
  "run.noted": { isIndexed: false, isShown: true, fields: { rejects: plain, text: content } },
  "memory.recalled": { isIndexed: false, isShown: true, fields: { text: content, reason: content } },
  "context.briefed": {
    isIndexed: false,
    isShown: true,
    fields: { images: plain, isPartial: plain, text: content, files: content },
  },
  "context.compacted": {
    isIndexed: false,
    isShown: true,
    fields: {
      method: plain,
      trigger: plain,
      tokensBefore: plain,
      tokensAfter: plain,
      ratio: plain,
      usage: plain,
      summary: content,
      reason: content,
      checkpoint: hidden,
    },
  },
  "model.replied": {
    isIndexed: false,
    isShown: true,
    fields: {
      step: plain,
      model: plain,
      usage: plain,
      wasted: plain,
      failed: plain,
      durationMs: plain,
      estimate: plain,
      offered: plain,
      truncated: plain,
      withheld: plain,
      resolved: plain,
      swapped: plain,
      why: content,
      degraded: mixed,
      message: mixed,
      fingerprint: hidden,
      system: hidden,
      citations: hidden,
      hiddenTools: hidden,
    },
  },
  "step.started": {
    isIndexed: false,
    isShown: true,
    fields: { step: plain, kind: plain, name: plain, callId: plain, input: content },
  },
  "step.finished": {
    isIndexed: false,
    isShown: true,
    fields: { step: plain, name: plain, status: plain, durationMs: plain, output: content },
  },
  "tool.started": {
    isIndexed: false,
    isShown: true,
    fields: { callId: plain, tool: plain, effect: plain, idempotent: plain, key: plain, adopts: plain, input: content },
  },
  "tool.waiting": {
    isIndexed: true,
    isShown: true,
    fields: { callId: plain, tool: plain, until: plain, signal: content, reason: content, state: mixed },
  },
  "tool.finished": {
    isIndexed: false,
    isShown: true,
    fields: {
      callId: plain,
      tool: plain,
      status: plain,
      images: plain,
      hash: plain,
      via: plain,
      repeats: hidden,
      contradicts: plain,
      polling: plain,
      citable: plain,
      output: content,
      shown: content,
      state: mixed,
      ending: mixed,
    },
  },
  "tool.late": {
    isIndexed: true,
    isShown: true,
    fields: {
      callId: plain,
      tool: plain,
      status: plain,
      contradicts: plain,
      afterOutage: plain,
      output: content,
      note: content,
    },
  },
  "request.opened": {
    isIndexed: true,
    isShown: true,
    fields: { request: mixed, continuation: hidden, mayHaveActed: hidden },
  },
  "request.answered": {
    isIndexed: true,
    isShown: true,
    fields: { requestId: plain, by: plain, relayed: plain, messageId: plain, answer: mixed },
  },
  "message.sent": {
    isIndexed: true,
    isShown: true,
    fields: { by: plain, key: plain, messageId: plain, input: content },
  },
  "message.delivered": { isIndexed: false, isShown: true, fields: {} },
  "child.started": {
    isIndexed: true,
    isShown: true,
    fields: {
      childRunId: plain,
      childSessionId: plain,
      agent: plain,
      callId: plain,
      duty: plain,
      taskId: plain,
      input: content,
      terms: hidden,
    },
  },
  "child.advanced": {
    isIndexed: true,
    isShown: false,
    fields: {
      childRunId: plain,
      childSessionId: plain,
      after: plain,
      upTo: plain,
      isWaiting: plain,
      usage: plain,
      conflicts: plain,
      voided: plain,
      wakes: plain,
      requests: mixed,
      waits: mixed,
      degraded: mixed,
    },
  },
  "child.woken": { isIndexed: true, isShown: false, fields: { childRunId: plain } },
  "child.finished": {
    isIndexed: true,
    isShown: true,
    fields: {
      childRunId: plain,
      status: plain,
      reason: plain,
      text: content,
      output: content,
      files: content,
      value: content,
      error: mixed,
    },
  },
  "plan.made": { isIndexed: false, isShown: true, fields: { revision: plain, finalGoalCheck: content, tasks: mixed } },
  "task.moved": { isIndexed: false, isShown: true, fields: { taskId: plain, from: plain, to: plain, reason: content } },
  "task.assigned": {
    isIndexed: false,
    isShown: true,
    fields: { taskId: plain, role: plain, attempt: plain, childRunId: plain },
  },
  "task.completed": { isIndexed: false, isShown: true, fields: { taskId: plain, summary: content, files: content } },
  "review.requested": { isIndexed: false, isShown: true, fields: { taskId: plain, childRunId: plain } },
  "review.result": { isIndexed: false, isShown: true, fields: { taskId: plain, pass: plain, feedback: content } },
  "session.erasing": {
    isIndexed: false,
    isShown: false,
    fields: { owner: plain, memories: plain, keepsDecisions: plain },
  },
  "decision.kept": { isIndexed: false, isShown: false, fields: { decision: plain } },
} as const satisfies { readonly [Body in EntryBody as Body["type"]]: EntryType<Body> };

/** A field that this release does not know counts as content. */
export function kindOfField({ type }: EntryBody, field: string): FieldKind {
  const fields: Readonly<Record<string, FieldKind>> | undefined = ENTRY_TYPES[type]?.fields;
  return fields?.[field] ?? (["type", "runId", "at", "seq"].includes(field) ? plain : content);
}
