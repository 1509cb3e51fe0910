import { type Agent, hasCitations, nameOf } from "../core/agent.js";
import type { MessageSent, RunStarted } from "../core/entries.js";
import { TSManusError } from "../core/errors.js";
import { checkId } from "../core/ids.js";
import { checkInitialMemories } from "../core/memory.js";
import type { RunState } from "../core/state.js";
import { readTraceparent } from "../core/trace.js";
import { type Caller, mayStart } from "./access.js";
import type { StartOptions } from "./api.js";
import { branchForEdit } from "./branch.js";
import type { Engine, RunControl } from "./engine.js";
import { checkContext, checkHistory, checkInput, storableLimits } from "./inputs.js";
import type { Journal } from "./journal.js";
import { ambientTraceparent } from "./tracing.js";

/** A run's first entry, as far as it follows from what was asked. */
export function startedEntry(
  engine: Pick<Engine, "events">,
  caller: Caller,
  agent: Agent,
  input: unknown,
  { context, limits, memories = [], traceparent, replaces, history, messageId }: StartOptions,
): RunStarted {
  checkInitialMemories(memories);
  if (!agent.memory && memories.length !== 0) {
    throw new TSManusError(
      "invalid_input",
      `Agent "${agent.name}" has no memory to keep these memories in. Give it one from "tsmanus/memory".`,
    );
  }
  const trace = readTraceparent(traceparent) ?? ambientTraceparent(engine.events, agent.name);
  const imported = history === undefined ? [] : checkHistory(history);
  return {
    type: "run.started",
    agent: agent.name,
    input: checkInput(input),
    identity: caller.identity,
    ...(trace && { traceparent: trace }),
    ...(context !== undefined && { context: checkContext(context) }),
    ...(limits && { limits: storableLimits(limits) }),
    ...(hasCitations(agent) && { citations: true }),
    ...(agent.memory && { memories: structuredClone(memories) }),
    ...(replaces !== undefined && { replaces: checkId("replaces", replaces) }),
    ...(messageId && { messageId }),
    ...(imported.length > 0 && { history: imported }),
  };
}

/** The run's first write. It adds what follows from the session: where an edit goes on from, and which agent has the conversation there. */
export async function inSession(
  engine: RunControl,
  caller: Caller,
  asked: RunStarted,
  { session, state }: Journal,
  { repeatsUpTo }: StartOptions,
): Promise<[RunStarted, ...MessageSent[]]> {
  if (asked.replaces === undefined) return [withHolder(engine, caller, asked, state.run)];
  const { branch, run, started, added } = await branchForEdit(engine.store, session, asked.replaces, state);
  const { history, input, messageId } = started;
  const first = { ...withHolder(engine, caller, asked, run), branch, ...(history && { history }) };
  if (repeatsUpTo === undefined) return [first];
  const messages = added.flatMap(({ seq, ...message }) => (seq <= repeatsUpTo ? message : []));
  return [{ ...first, input, messageId }, ...messages];
}

/** A hand-off lasts while the agent that made it is asked for, and could still make it for this caller. */
function withHolder(engine: RunControl, caller: Caller, asked: RunStarted, earlier: RunState | undefined): RunStarted {
  if (earlier?.via !== asked.agent) return asked;
  const holder = reachableFrom(engine, caller, asked.agent).get(earlier.agent);
  if (!holder) return asked;
  const { citations, memories = [], ...rest } = asked;
  if (!holder.memory && memories.length > 0) {
    const problem = `The conversation is with "${holder.name}", which has no memory to keep these memories in`;
    throw new TSManusError("invalid_input", `${problem}. Give it the same memory as "${asked.agent}".`);
  }
  return {
    ...rest,
    agent: holder.name,
    via: asked.agent,
    ...(hasCitations(holder) && { citations: true }),
    ...(holder.memory && { memories }),
  };
}

function reachableFrom({ programs }: RunControl, caller: Caller, first: string): Map<string, Agent> {
  const found = new Map<string, Agent>();
  const names = new Set([first]);
  for (const name of names) {
    const agent = programs.get(name)?.definition;
    if (!agent || !mayStart(caller, agent)) continue;
    found.set(name, agent);
    for (const target of agent.handoffs ?? []) names.add(nameOf(target));
  }
  return found;
}
