import { z } from "zod";
import type { RunHandle } from "../../runtime/api.js";
import { respond } from "../actions.js";
import { HttpError } from "../errors.js";
import { pageOfRuns } from "../history.js";
import type { Exchange } from "../route.js";
import { Id, Status } from "../schemas.js";
import { isForCaller } from "./report.js";
import { jsonResult, type McpTool, mcpTool, runResult, Text, WaitSeconds } from "./tool.js";
import { awaitRun } from "./waiting.js";

/** The one place where MCP reaches `respond`, which for the local user would accept any answer. */
async function answer(exchange: Exchange, runId: string, requestId: string, text: string): Promise<RunHandle> {
  const { view, user } = exchange.caller;
  const run = await view.get(runId);
  const request = run.requests.find(({ id }) => id === requestId);
  if (!request) {
    const problem = `Run ${runId} has no open request with this id. It may have been answered already.`;
    throw new HttpError("request_closed", `${problem} Call get_run.`);
  }
  if (!isForCaller(request))
    throw new HttpError("forbidden", "Only a person can decide this, in TSManus itself. It is still open.");
  if (run.user !== user) throw new HttpError("forbidden", "This question is for the user whose run it is.");
  return respond(exchange, runId, requestId, { text });
}

/** The tools for runs that have been started. */
export const RUN_TOOLS: readonly McpTool[] = [
  mcpTool({
    name: "get_run",
    description: "Gives a run's answer, or says what it waits for. It works at any later time.",
    input: z.strictObject({ runId: Id, waitSeconds: WaitSeconds }),
    isReadOnly: true,
    call: async (exchange, { runId, waitSeconds }, context) =>
      runResult(await awaitRun(exchange, context, waitSeconds, () => exchange.caller.view.open(runId))),
  }),
  mcpTool({
    name: "list_runs",
    description: "Lists runs, newest first. After a call that broke off, look here before you start the task again.",
    input: z.strictObject({
      sessionId: Id.optional(),
      status: Status.optional(),
      before: Id.optional().describe("The `next` of the page before"),
      limit: z.int().min(1).max(100).default(20),
    }),
    isReadOnly: true,
    async call({ caller }, filter) {
      const page = await pageOfRuns(caller.view, filter);
      const runs = page.runs.map(({ runId, sessionId, agent, status, title, startedAt }) => {
        return { runId, sessionId, agent, status, title, startedAt: new Date(startedAt).toISOString() };
      });
      return jsonResult({ runs, next: page.next });
    },
  }),
  mcpTool({
    name: "answer_question",
    description: "Answers one of a run's `questions`, and goes on with the run. It cannot approve anything.",
    input: z.strictObject({ runId: Id, requestId: Id, text: Text, waitSeconds: WaitSeconds }),
    call: async (exchange, { runId, requestId, text, waitSeconds }, context) =>
      runResult(await awaitRun(exchange, context, waitSeconds, () => answer(exchange, runId, requestId, text))),
  }),
  mcpTool({
    name: "cancel_run",
    description: "Ends a run at once. What it has already done stays done.",
    input: z.strictObject({ runId: Id }),
    async call({ caller: { view } }, { runId }) {
      await (await view.open(runId)).cancel();
      return runResult(await view.get(runId));
    },
  }),
];
