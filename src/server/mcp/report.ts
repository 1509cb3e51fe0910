import { isForUser, type Request } from "../../core/requests.js";
import type { RunResult } from "../../core/result.js";

/**
 * The only request that a calling model may answer. Its identity's roles do not count: a confirmation, a hand-over,
 * an approval and an outcome are all a person's to decide. So is a tool server's form or page, which often asks for
 * consent.
 */
export function isForCaller(request: Request): boolean {
  const isElicited = ("form" in request && request.form) || ("url" in request && request.url);
  return request.kind === "question" && isForUser(request) && !isElicited;
}

/** A run as a calling model reads it. It has no call's input, since a request holds that unredacted. */
export function reportOf(run: RunResult): Record<string, unknown> {
  const { runId, sessionId, status, text, output, files, sources, degraded, reason, error, requests, waits } = run;
  const questions = requests.flatMap((request) =>
    request.kind === "question" && isForCaller(request) ? { requestId: request.id, question: request.question } : [],
  );
  const needsPerson = requests.filter((request) => !isForCaller(request)).map(needOf);
  return {
    runId,
    sessionId,
    status,
    // What the model wrote on its way must not pass for the answer.
    ...(status === "completed" ? { answer: text } : { lastText: text || undefined }),
    output,
    files,
    sources,
    degraded,
    error: error && { reason, message: error.message },
    ...(questions.length > 0 && { questions }),
    ...(needsPerson.length > 0 && { needsPerson }),
    waits: waits?.map(({ tool, signal, until }) => ({ tool, signal, until: until && new Date(until).toISOString() })),
    next: adviceFor(run),
  };
}

function needOf(request: Request): object {
  const { id: requestId, kind, tool, summary } = request;
  return { requestId, kind: request.kind === "question" && request.handOver ? "hand_over" : kind, tool, summary };
}

/** It names no command or route that decides, since an assistant with a shell would use it. */
function adviceFor({ status, requests }: RunResult): string | undefined {
  if (requests.some(isForCaller)) return "Call answer_question. Ask your user first if only they know the answer.";
  if (status === "running") return "The run goes on. Call get_run to wait for it, and do not start it again.";
  if (status !== "waiting") return undefined;
  return requests.length > 0
    ? "A person must decide in TSManus itself. You cannot, and must not try by other means. Tell your user, and call get_run afterwards."
    : "The run goes on by itself when its wait ends. Call get_run later.";
}
