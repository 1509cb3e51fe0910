import { untilAborted } from "../core/abort.js";
import { withTimeout } from "../core/clock.js";
import { messageOf } from "../core/errors.js";
import type { ToolOutcome } from "../core/extension.js";
import { BEFORE_FAULT } from "../core/faults.js";
import { canonicalJson, type Json } from "../core/json.js";
import { type PolicyDecision, readVerdict } from "../core/policy.js";
import { MAX_MESSAGE_CHARS } from "../core/requests.js";
import type { CallState } from "../core/state.js";
import { clip } from "../core/text.js";
import type { ApprovalContext } from "../core/tool.js";
import { WAITING } from "./execution.js";
import type { CallHost } from "./host.js";
import type { Plan } from "./plan.js";
import { openRequest } from "./requests.js";
import { MemoryDraft } from "./working-memory.js";

const DEFAULT_APPROVAL_TTL_MS = 24 * 60 * 60 * 1000;
const DESCRIBE_TIMEOUT_MS = 10_000;
export const DENIED_BY_POLICY = "Not run. Denied by policy";

interface PolicyResult {
  readonly decision: PolicyDecision;
  readonly reason?: string;
  /** The run's own user must confirm, beside any approver that `ask` calls for. */
  readonly needsConfirmation?: boolean;
  /** Why, where the tool has said. */
  readonly concern?: string;
}

/**
 * Resolves to nothing if the call may start with exactly this input. Otherwise it is denied, or waits for approval.
 * `instead` is asked before a person is, and gives the outcome of a call that would not run whatever they said.
 */
export async function authorise(
  host: CallHost,
  plan: Plan,
  inputText: string,
  instead: () => Promise<ToolOutcome | undefined>,
): Promise<ToolOutcome | undefined> {
  const { call } = plan;
  if (call.open) return WAITING;
  // A child that has begun goes on: each of its own calls passes this gate.
  if (plan.tool.protocol || (plan.tool.agent && call.started)) return undefined;
  const { decision, reason, needsConfirmation, concern } = await judgeWithConcern(host, plan).catch(
    (error): PolicyResult => ({ decision: "deny", reason: `${BEFORE_FAULT.policy}${messageOf(error)}` }),
  );
  if (decision === "allow" && !needsConfirmation) return undefined;
  if (decision !== "allow" && decision !== "ask")
    return { status: "denied", output: `${DENIED_BY_POLICY}${reason ? `: ${reason}` : "."}` };
  const input = JSON.parse(inputText) as Json;
  const covers = (grant: CallState["approved"]): boolean =>
    grant !== undefined && canonicalJson(grant.input) === canonicalJson(input);
  // The user goes first, so that no approver is asked about a call that the user does not want.
  const asksUser = needsConfirmation === true && !covers(call.confirmed);
  if (!asksUser && (decision === "allow" || covers(call.approved))) return undefined;
  // A denial would read as "not run", which is unknown for a call that has already been attempted.
  if (call.started && call.started.effect !== "read")
    return { status: "denied", output: "Another attempt needs approval." };
  const known = await instead();
  if (known) return known;
  // One answer may settle the concern for both calls.
  if (
    asksUser &&
    concern &&
    host.run.turn?.calls.some(({ open }) => open?.kind === "approval" && open.reason === concern)
  ) {
    return WAITING;
  }
  const expiresAt = host.clock.now() + (host.calls.policy.approvalTtlMs ?? DEFAULT_APPROVAL_TTL_MS);
  const earlier = asksUser ? call.confirmed : call.approved;
  const why = earlier ? "The input is no longer the one that was approved." : asksUser ? concern : reason;
  const summary = await summaryOf(host, plan);
  const { editable } = plan.tool;
  await openRequest(host, call, input, {
    kind: "approval",
    expiresAt,
    ...(summary && { summary }),
    ...(editable?.length && { editable: [...editable] }),
    ...(why && { reason: why }),
    ...(asksUser && { approver: "requester" }),
  });
  return WAITING;
}

function contextOf({ info, calls, state, signal, store }: CallHost, call: CallState): ApprovalContext {
  return { ...info, callId: call.id, signal, store, services: calls.services, state: new MemoryDraft(state.memory) };
}

/** Nothing where `describe` fails or is slow: the approver still has the input. */
async function summaryOf(host: CallHost, { call, tool, input }: Plan): Promise<string | undefined> {
  if (!tool.describe || host.calls.ignoresConcerns) return undefined;
  const signal = withTimeout(host.clock, DESCRIBE_TIMEOUT_MS, host.signal);
  try {
    const summary = await untilAborted(tool.describe(input as never, { ...contextOf(host, call), signal }), signal);
    return typeof summary === "string" ? clip(summary, MAX_MESSAGE_CHARS) : undefined;
  } catch {
    return undefined;
  }
}

async function judgeWithConcern(host: CallHost, plan: Plan): Promise<PolicyResult> {
  const judgement = await judge(host, plan);
  const confirmation = !host.calls.ignoresConcerns && plan.tool.confirmation;
  if (!confirmation || (judgement.decision !== "allow" && judgement.decision !== "ask")) return judgement;
  const concern = await confirmation(plan.input as never, host.info, host.store);
  return concern ? { ...judgement, needsConfirmation: true, concern } : judgement;
}

async function judge(host: CallHost, { call, tool, input, effect }: Plan): Promise<PolicyResult> {
  if (effect !== "read" && (host.run.turn?.readOnly || (host.run.parent?.readOnly && !tool.agent))) {
    return { decision: "deny", reason: "in this role you may only read." };
  }
  const { check, grantExec } = host.calls.policy;
  const verdict = check && (await check({ ...host.info, tool: tool.name, effect, input }));
  if (verdict === undefined && effect === "exec" && grantExec !== true && !(grantExec || []).includes(tool.name)) {
    return { decision: "deny", reason: `${tool.name} runs code, and the host has not granted it in policy.grantExec.` };
  }
  const { decision, reason } = readVerdict(verdict);
  const isForRequester = tool.approver === "requester";
  if (decision !== "allow" && !(decision === "ask" && isForRequester)) return { decision, reason };
  const { approval = isForRequester } = tool;
  const needsApproval = Boolean(
    typeof approval === "function" ? await approval.call(tool, input as never, contextOf(host, call)) : approval,
  );
  return isForRequester
    ? { decision, reason, needsConfirmation: needsApproval }
    : { decision: needsApproval ? "ask" : "allow" };
}
