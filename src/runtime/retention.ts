import { TSManusError } from "../core/errors.js";
import { fold } from "../core/fold.js";
import type { RunInfo } from "../core/identity.js";
import type { AgentMemory, MemoryScope } from "../core/memory.js";
import { readEntries, readRuns } from "../core/paging.js";
import { runInfoOf } from "../core/projection.js";
import type { RunSummary } from "../core/result.js";
import { checkCounts, checkNames } from "../core/settings.js";
import { isUnfinished, type RunState } from "../core/state.js";
import type { ClaimChange, RunQuery, SessionKey, Store } from "../core/store.js";
import { type Caller, seesWholeTenant, speaksFor } from "./access.js";
import type { DataScope, Erased } from "./api.js";
import type { Engine } from "./engine.js";
import { checkId } from "./inputs.js";

const ERASED_RESULT = "This operation was carried out earlier. Its result has since been erased.";

interface Selection {
  readonly memories: MemoryScope;
  /** The latest run of each session. */
  readonly sessions: readonly RunSummary[];
}

export async function erase(engine: Engine, caller: Caller, scope: DataScope): Promise<Erased> {
  const { sessions, memories } = await select(engine, caller, scope);
  const live = sessions.find(({ status }) => isUnfinished(status));
  if (live) throw stillLive(live);
  const eraser = new Eraser(engine);
  await eraser.memories(memories);
  for (const session of sessions) if (!(await eraser.session(session))) throw stillLive(session);
  return eraser.finish();
}

export async function prune(
  engine: Engine,
  ages: { olderThanMs: number; memoriesOlderThanMs?: number },
): Promise<Erased> {
  engine.checkOpen();
  checkNames("prune", ages ?? {}, ["olderThanMs", "memoriesOlderThanMs"]);
  checkCounts("prune", { ...ages, olderThanMs: ages?.olderThanMs ?? null }, 0);
  const now = Date.now();
  const eraser = new Eraser(engine);
  for (const latest of await latestRuns(engine.store, {})) {
    if (!isUnfinished(latest.status) && latest.updatedAt <= now - ages.olderThanMs) await eraser.session(latest);
  }
  if (ages.memoriesOlderThanMs !== undefined) await eraser.oldMemories(now - ages.memoriesOlderThanMs);
  return eraser.finish();
}

export async function* exportLines(engine: Engine, caller: Caller, scope: DataScope): AsyncGenerator<string> {
  const { sessions, memories } = await select(engine, caller, scope);
  for (const { tenant, sessionId } of sessions.toReversed()) {
    for await (const entry of readEntries(engine.store, { tenant, sessionId }, 0)) {
      yield `${JSON.stringify({ kind: "entry", tenant, sessionId, ...entry })}\n`;
    }
  }
  const seen = new Set<string>();
  for (const memory of memoriesOf(engine)) {
    for await (const each of memory.list(memories)) {
      // Two agents' memories may be views of one table.
      if (!seen.has(each.id)) yield `${JSON.stringify({ kind: "memory", ...each })}\n`;
      seen.add(each.id);
    }
  }
}

async function select(engine: Engine, caller: Caller, scope: DataScope): Promise<Selection> {
  engine.checkOpen();
  checkNames("the scope", scope ?? {}, ["tenant", "user", "sessionId"]);
  // A field that is there but undefined must not widen the scope.
  const given = Object.entries(scope ?? {}).map(([name, id]) => [name, checkId(name, id)]);
  if (given.length === 0) throw new TSManusError("invalid_input", "Name a sessionId, a user or a tenant.");
  const {
    tenant = caller.identity.tenant,
    user,
    sessionId,
  }: Record<string, string | undefined> = Object.fromEntries(given);
  if (user !== undefined && sessionId !== undefined)
    throw new TSManusError("invalid_input", "Name a sessionId or a user, not both.");
  const isAdmin = seesWholeTenant(caller);
  const mayReach = isAdmin || sessionId !== undefined || (user !== undefined && speaksFor(caller, user));
  if (!mayReach || (tenant !== caller.identity.tenant && !caller.isTrusted)) {
    throw new TSManusError("forbidden", "A user reaches their own data, and an admin their own tenant's.");
  }
  const owner = isAdmin ? user : caller.identity.user;
  const sessions: RunSummary[] = [];
  for (const run of await latestRuns(engine.store, { tenant, user: owner, sessionId })) {
    // Trusted code may have started a later run in a user's session.
    sessions.push(
      ...(owner === undefined ? [run] : await latestRuns(engine.store, { tenant, sessionId: run.sessionId })),
    );
  }
  return { sessions, memories: { tenant, owner, sessionId } };
}

async function latestRuns(store: Store, query: Omit<RunQuery, "limit">): Promise<RunSummary[]> {
  const latest = new Map<string, RunSummary>();
  for await (const { summary } of readRuns(store, query)) {
    const name = JSON.stringify([summary.tenant, summary.sessionId]);
    // Without the text, which can be long, and of which there would be one for each session of the store.
    if (!latest.has(name)) latest.set(name, { ...summary, text: "" });
  }
  return [...latest.values()];
}

function memoriesOf(engine: Engine): Set<AgentMemory> {
  return new Set([...engine.agents.values()].flatMap(({ definition }) => definition.memory ?? []));
}

function stillLive({ sessionId }: SessionKey): TSManusError {
  return new TSManusError(
    "session_busy",
    `Session "${sessionId}" has a run that is not finished. Cancel it, then erase again.`,
  );
}

/** A session's journal goes last, since it says where the rest is: an erasure that fails halfway can be repeated. */
class Eraser {
  readonly #engine: Engine;
  readonly #missingAgents = new Set<string>();
  #sessions = 0;
  #memories = 0;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  async memories(scope: MemoryScope): Promise<void> {
    for (const memory of memoriesOf(this.#engine)) this.#memories += await memory.erase(scope);
  }

  async oldMemories(before: number): Promise<void> {
    for (const memory of memoriesOf(this.#engine)) this.#memories += await memory.prune(before);
  }

  /** Resolves to false if the session has moved on from the run that was seen as its latest. */
  async session(seen: RunSummary): Promise<boolean> {
    const { store, agents } = this.#engine;
    const { tenant, sessionId } = seen;
    const runs: RunInfo[] = [];
    const claims: ClaimChange[] = [];
    let head = 0;
    for await (const entry of readEntries(store, seen, 0)) {
      head = entry.seq;
      if (entry.type === "run.started") {
        runs.push(runInfoOf(fold([entry]).run as RunState, sessionId));
        if (entry.key) claims.push({ key: entry.key });
      } else if (entry.type === "tool.started" && entry.key) {
        const claim = await store.getClaim(entry.key);
        // The key stays taken, as hashes, or an erased refund could be paid again.
        if (claim?.runId === entry.runId && claim.output !== undefined)
          claims.push({ key: entry.key, claim: { ...claim, output: ERASED_RESULT } });
      }
    }
    const status = (await store.getRun(seen.runId))?.summary.status;
    if (runs.at(-1)?.runId !== seen.runId || !status || isUnfinished(status)) return runs.length === 0;
    for (const run of runs) {
      if (!agents.has(run.agent)) this.#missingAgents.add(run.agent);
      await agents.get(run.agent)?.definition.eraseFiles?.(run);
    }
    const isErased = await store.erase({ tenant, sessionId, head, claims });
    this.#sessions += Number(isErased);
    return isErased;
  }

  async finish(): Promise<Erased> {
    await this.#engine.store.scrub?.();
    return { sessions: this.#sessions, memories: this.#memories, missingAgents: [...this.#missingAgents] };
  }
}
