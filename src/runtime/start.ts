import { type Agent, LIMITS } from "../core/agent.js";
import type { RunStarted } from "../core/entries.js";
import { hasCode, TSManusError } from "../core/errors.js";
import { checkId, newId } from "../core/ids.js";
import type { JobChange } from "../core/jobs.js";
import { canonicalJson, toJson } from "../core/json.js";
import { checkInitialMemories } from "../core/memory.js";
import { checkOptions, is } from "../core/options.js";
import type { Program } from "../core/program.js";
import { resultOf } from "../core/projection.js";
import { isUnfinished, openRequests, type RunState, type SessionState } from "../core/state.js";
import type { Claim, ClaimChange } from "../core/store.js";
import { sha256 } from "../core/text.js";
import { readTraceparent, traceIdOf } from "../core/trace.js";
import { abandonedEntries } from "../tools/abandon.js";
import { isExpired } from "../tools/requests.js";
import { type Caller, speaksFor } from "./access.js";
import type { StartOptions } from "./api.js";
import { cancelChildren } from "./cancel.js";
import { refuseChild } from "./children/ancestors.js";
import { type Engine, type Executor, findRun, type RunControl, unknownAgent } from "./engine.js";
import { completeErasure } from "./erasure/eraser.js";
import type { Watched } from "./events/watch.js";
import { checkContext, checkInput, storableLimits } from "./inputs.js";
import { Journal } from "./journal.js";
import { wake } from "./takeover.js";
import { ambientTraceparent } from "./tracing.js";

/** What is unchecked here may come from a client, and is refused as `invalid_input`. */
const START = is.lazy(() =>
  is.options<StartOptions>({
    sessionId: is.unchecked,
    idempotencyKey: is.unchecked,
    context: is.unchecked,
    limits: LIMITS,
    memories: is.unchecked,
    traceparent: is.unchecked,
  }),
);

/** The jobs that are changed in the write that starts a scheduled run. */
export interface Occurrence {
  readonly changes: readonly JobChange[];
  /** False once another runtime has started it, or the schedule has changed. */
  isCurrent(): Promise<boolean>;
}

/** An `occurrence` is left without an owner, so that it waits for room. Only that can resolve to nothing. */
export async function startRun(
  engine: RunControl & Pick<Engine, "events">,
  caller: Caller,
  agent: Agent | string,
  given: unknown,
  options: StartOptions,
  occurrence?: Occurrence,
): Promise<Watched | undefined> {
  engine.checkOpen();
  checkOptions("start", options, START);
  const program = programOf(engine, agent);
  const input = program.readInput ? await program.readInput(given) : given;
  const owner = occurrence ? undefined : engine.firstOwner;
  const started = { ...startedEntry(engine, caller, program.definition, input, options), owner };
  const runId = newId("run");
  const sessionId = options.sessionId === undefined ? newId("ses") : checkId("sessionId", options.sessionId);
  const claim = startClaim(runId, started, options);
  const journal = new Journal(engine, { tenant: caller.identity.tenant, sessionId });
  let earlier: Claim | undefined;
  let previous: RunState | undefined;
  let isStale = false;
  const write = async (): Promise<void> => {
    if (options.sessionId !== undefined) await journal.sync();
    await denyExpired(engine, caller, journal);
    for (;;) {
      await journal.commit(runId, async (state) => {
        earlier = claim && (await engine.store.getClaim(claim.key));
        isStale = occurrence !== undefined && !(await occurrence.isCurrent());
        if (earlier || isStale) return undefined;
        checkSession(state, caller, sessionId);
        program.checkInput(started.input, state);
        previous = state.run;
        if (state.run?.turn) return undefined;
        const first = engine.fleet
          ? await engine.fleet.withFolders(program.definition, started, runId, sessionId)
          : started;
        return {
          entries: [claim ? { ...first, key: claim.key } : first],
          claims: claim && [claim],
          jobs: occurrence?.changes,
        };
      });
      const { run } = journal.state;
      if (earlier || isStale || run?.id === runId) return void engine.executeIfOwned(journal, runId);
      await closeOpenCalls(journal, run as RunState, engine.clock.now());
    }
  };
  try {
    await engine.exclusively(runId, write);
  } catch (error) {
    if (!journal.isErased || hasCode(error, "forbidden")) throw error;
    // The run lost its race with an erasure, and so is the first of a new session with that id.
    await completeErasure(engine, journal.session);
    return startRun(engine, caller, agent, given, options, occurrence);
  }
  if (isStale) return undefined;
  if (earlier) return earlierRun(engine, earlier, claim?.claim?.inputHash);
  // A failed run keeps its children so that it can be resumed, which it now never will be.
  const ended = previous;
  if (ended?.children.length) engine.inBackground(() => cancelChildren(engine, journal.session.tenant, ended));
  const run = journal.state.run as RunState;
  const begun = engine.fleet && resultOf(run, sessionId);
  return {
    runId,
    session: journal.session,
    firstSeq: run.firstSeq,
    traceId: traceIdOf(run.traceparent),
    continues: true,
    begun,
  };
}

function programOf(engine: Executor, agent: Agent | string): Program {
  const name = typeof agent === "string" ? agent : agent?.name;
  const program = engine.programs.get(name);
  if (!program || !engine.listed.has(name)) throw unknownAgent(name, engine, " List it in createRuntime({ agents }).");
  if (typeof agent === "string" || program.definition === agent) return program;
  throw new TSManusError(
    "unknown_agent",
    `This is not the agent "${name}" that createRuntime was given. Pass that one, or its name.`,
  );
}

function startedEntry(
  engine: Pick<Engine, "events">,
  caller: Caller,
  agent: Agent,
  input: unknown,
  { context, limits, memories = [], traceparent }: StartOptions,
): RunStarted {
  checkInitialMemories(memories);
  if (!agent.memory && memories.length !== 0) {
    throw new TSManusError(
      "invalid_input",
      `Agent "${agent.name}" has no memory to keep these memories in. Give it one from "tsmanus/memory".`,
    );
  }
  const trace = readTraceparent(traceparent) ?? ambientTraceparent(engine.events, agent.name);
  return {
    type: "run.started",
    agent: agent.name,
    input: checkInput(input),
    identity: caller.identity,
    ...(trace && { traceparent: trace }),
    ...(context !== undefined && { context: checkContext(context) }),
    ...(limits && { limits: storableLimits(limits) }),
    ...(agent.citations && { citations: true }),
    ...(agent.memory && { memories: structuredClone(memories) }),
  };
}

function startClaim(
  runId: string,
  { identity, agent, input }: RunStarted,
  { idempotencyKey, sessionId }: StartOptions,
): ClaimChange | undefined {
  if (idempotencyKey === undefined) return undefined;
  const key = sha256(
    JSON.stringify(["start", identity.tenant, identity.user, checkId("idempotencyKey", idempotencyKey)]),
  );
  return { key, heldBy: null, claim: { runId, inputHash: sha256(canonicalJson(toJson({ agent, input, sessionId }))) } };
}

async function earlierRun(engine: RunControl, earlier: Claim, inputHash: string | undefined): Promise<Watched> {
  if (earlier.inputHash !== inputHash) {
    throw new TSManusError(
      "idempotency_conflict",
      "This idempotencyKey was used with another agent, input or session. Use a new key.",
    );
  }
  const { summary, firstSeq } = await findRun(engine, earlier.runId);
  return { runId: summary.runId, session: summary, firstSeq, traceId: summary.traceId, continues: true };
}

/** A host with no scheduler must not have a session locked for good by an approval that nobody can answer. */
async function denyExpired(engine: RunControl, caller: Caller, journal: Journal): Promise<void> {
  const { run, user = "" } = journal.state;
  if (
    run?.status !== "waiting" ||
    run.parent ||
    !speaksFor(caller, user) ||
    !openRequests(run).some((request) => isExpired(request, engine.clock.now()))
  )
    return;
  await wake(engine, await engine.store.getRun(run.id));
  await journal.sync();
}

function checkSession({ user, run }: SessionState, caller: Caller, sessionId: string): void {
  if (user !== undefined && !speaksFor(caller, user)) {
    throw new TSManusError("forbidden", `Session "${sessionId}" is another user's. Use another session id.`);
  }
  if (run) refuseChild({ runId: run.id, root: run.parent?.root });
  if (run && isUnfinished(run.status)) {
    const advice = "Wait for it, or answer, resume or cancel it, or add to it with send()";
    throw new TSManusError(
      "session_busy",
      `Session "${sessionId}" has a run that is ${run.status}: ${run.id}. ${advice}.`,
    );
  }
}

/** A failed run keeps its open calls so that it can be resumed. A new run in the session ends that chance. */
function closeOpenCalls(journal: Journal, failed: RunState, now: number): Promise<void> {
  return journal.commit(failed.id, ({ run }) => {
    const isOpen = run?.id === failed.id && run.status === "failed";
    return isOpen ? { entries: abandonedEntries(run, "the run failed", now) } : undefined;
  });
}
