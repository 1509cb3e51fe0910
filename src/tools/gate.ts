import { messageOf } from "../core/errors.js";
import type { ToolOutcome } from "../core/extension.js";
import { canonicalJson, type Json } from "../core/json.js";
import type { Decision } from "../core/policy.js";
import { WAITING } from "./execution.js";
import type { CallHost } from "./host.js";
import type { Plan } from "./plan.js";
import { openRequest } from "./requests.js";

const DEFAULT_APPROVAL_TTL_MS = 24 * 60 * 60 * 1000;
export const DENIED_BY_POLICY = "Not run. Denied by policy";

interface Judgement {
  readonly decision: Decision;
  readonly reason?: string;
}

/** Resolves to nothing if the call may start with exactly this input. Otherwise it is denied, or waits for approval. */
export async function authorise(host: CallHost, plan: Plan, inputText: string): Promise<ToolOutcome | undefined> {
  const { call } = plan;
  if (call.open) return WAITING;
  // A child that has begun goes on: each of its own calls passes this gate.
  if (plan.tool.protocol || (plan.tool.agent && call.started)) return undefined;
  const { decision, reason } = await judge(host, plan).catch(
    (error): Judgement => ({ decision: "deny", reason: `the check failed: ${messageOf(error)}` }),
  );
  if (decision === "allow") return undefined;
  if (decision !== "ask") return { status: "denied", output: `${DENIED_BY_POLICY}${reason ? `: ${reason}` : "."}` };
  const input = JSON.parse(inputText) as Json;
  if (call.approved && canonicalJson(call.approved.input) === canonicalJson(input)) return undefined;
  // A denial would read as "not run", which is unknown for a call that has already been attempted.
  if (call.started && call.started.effect !== "read")
    return { status: "denied", output: "Another attempt needs approval." };
  const expiresAt = Date.now() + (host.calls.policy.approvalTtlMs ?? DEFAULT_APPROVAL_TTL_MS);
  const why = call.approved ? "The input is no longer the one that was approved." : reason;
  await openRequest(host, call, input, { kind: "approval", expiresAt, ...(why && { reason: why }) });
  return WAITING;
}

async function judge(host: CallHost, { tool, input, effect }: Plan): Promise<Judgement> {
  if (effect !== "read" && (host.run.turn?.readOnly || (host.run.parent?.readOnly && !tool.agent))) {
    return { decision: "deny", reason: "in this role you may only read." };
  }
  const { check, grantExec } = host.calls.policy;
  const verdict = check && (await check({ ...host.info, tool: tool.name, effect, input }));
  if (verdict !== undefined) {
    const judgement = typeof verdict === "object" ? verdict : { decision: verdict };
    if (judgement.decision !== "allow") return judgement;
  } else if (effect === "exec" && grantExec !== true && !(grantExec || []).includes(tool.name)) {
    return { decision: "deny", reason: `${tool.name} runs code, and the host has not granted it in policy.grantExec.` };
  }
  const needsApproval = typeof tool.approval === "function" ? await tool.approval(input as never) : tool.approval;
  return { decision: needsApproval ? "ask" : "allow" };
}
