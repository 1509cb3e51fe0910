import { clock } from "../core/clock.js";
import { TSManusError } from "../core/errors.js";
import type { MemoryScope } from "../core/memory.js";
import { readEntries, readRuns } from "../core/paging.js";
import type { RunSummary } from "../core/result.js";
import { checkCounts, checkNames } from "../core/settings.js";
import { isUnfinished } from "../core/state.js";
import type { RunQuery, SessionKey, Store } from "../core/store.js";
import { type Caller, seesWholeTenant, speaksFor } from "./access.js";
import type { DataScope, Erased } from "./api.js";
import type { Engine } from "./engine.js";
import { Eraser, memoriesOf } from "./eraser.js";
import { checkId } from "./inputs.js";

interface Selection {
  readonly memories: readonly MemoryScope[];
  /** The latest run of each session. */
  readonly sessions: readonly RunSummary[];
}

export async function erase(engine: Engine, caller: Caller, scope: DataScope): Promise<Erased> {
  const { sessions, memories } = await select(engine, caller, scope);
  const live = sessions.find(({ status }) => isUnfinished(status));
  if (live) throw stillLive(live);
  const eraser = new Eraser(engine);
  for (const each of memories) await eraser.memories(each);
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
  const now = clock.now();
  const eraser = new Eraser(engine);
  for (const latest of await latestRuns(engine.store, {})) {
    if (!isUnfinished(latest.status) && latest.updatedAt <= now - ages.olderThanMs) await eraser.session(latest);
  }
  if (ages.memoriesOlderThanMs !== undefined) await eraser.oldMemories(now - ages.memoriesOlderThanMs);
  return eraser.finish();
}

export async function* exportLines(engine: Engine, caller: Caller, scope: DataScope): AsyncGenerator<string> {
  const { sessions, memories } = await select(engine, caller, scope);
  for (const session of sessions.toReversed()) {
    for (const { tenant, sessionId } of await withDescendants(engine.store, session)) {
      for await (const entry of readEntries(engine.store, { tenant, sessionId }, 0)) {
        yield `${JSON.stringify({ kind: "entry", tenant, sessionId, ...entry })}\n`;
      }
    }
  }
  const seen = new Set<string>();
  for (const [memory, scope] of [...memoriesOf(engine)].flatMap((each) =>
    memories.map((scope) => [each, scope] as const),
  )) {
    for await (const each of memory.list(scope)) {
      // Two agents' memories may be views of one table.
      if (!seen.has(each.id)) yield `${JSON.stringify({ kind: "memory", ...each })}\n`;
      seen.add(each.id);
    }
  }
}

/** The session, then the sessions of its runs' children, then theirs. */
async function withDescendants(store: Store, { tenant, sessionId }: SessionKey): Promise<SessionKey[]> {
  const ids = new Set([sessionId]);
  for (const id of ids) {
    for await (const entry of readEntries(store, { tenant, sessionId: id }, 0)) {
      if (entry.type === "child.started") ids.add(entry.childSessionId);
    }
  }
  return [...ids].map((id) => ({ tenant, sessionId: id }));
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
  const [named] = sessionId === undefined ? [] : sessions;
  const family = named ? await withDescendants(engine.store, named) : [{ sessionId }];
  return { sessions, memories: family.map((each) => ({ tenant, owner, sessionId: each.sessionId })) };
}

async function latestRuns(store: Store, query: Omit<RunQuery, "limit">): Promise<RunSummary[]> {
  const latest = new Map<string, RunSummary>();
  for await (const { summary } of readRuns(store, { ...query, rootsOnly: true })) {
    const name = JSON.stringify([summary.tenant, summary.sessionId]);
    // Without the text, which can be long, and of which there would be one for each session of the store.
    if (!latest.has(name)) latest.set(name, { ...summary, text: "" });
  }
  return [...latest.values()];
}

function stillLive({ sessionId }: SessionKey): TSManusError {
  return new TSManusError(
    "session_busy",
    `Session "${sessionId}" has a run that is not finished. Cancel it or wait for it, then erase again.`,
  );
}
