import { setTimeout as sleep } from "node:timers/promises";
import { systemClock } from "../../core/clock.js";
import { beingErased, type ErasureTerms } from "../../core/erasure.js";
import { hasCode, messageOf, TSManusError } from "../../core/errors.js";
import type { AgentMemory, MemoryScope } from "../../core/memory.js";
import { pace } from "../../core/pace.js";
import type { RunSummary } from "../../core/result.js";
import { isUnfinished } from "../../core/state.js";
import { isExecuting, type SessionKey, type StoredRun } from "../../core/store.js";
import { eraseSessionFolder } from "../../stores/session-folders.js";
import type { Erased } from "../api.js";
import { pointersFor } from "../cursors.js";
import type { Engine, Lifecycle } from "../engine.js";
import { eraseJobs } from "../jobs/personal-data.js";
import { keepDecisions } from "./decisions.js";
import { isHeld, mark, markedRuns, underLease } from "./mark.js";
import { type Contents, survey, withDescendants } from "./survey.js";

const POLL_MS = 25;
/** A session may have any number of runs, and one write must stay small. */
const POINTERS_AT_ONCE = 100;

export type ErasureHost = Lifecycle & Pick<Engine, "store" | "clock" | "programs" | "owner" | "leaseMs">;

/** A session that may be erased, as it was when it was looked at. */
export interface Candidate {
  readonly contents: Contents;
  readonly latest: StoredRun;
}

export function memoriesOf(engine: Pick<Engine, "programs">): Set<AgentMemory> {
  return new Set([...engine.programs.values()].flatMap(({ memory }) => memory ?? []));
}

/**
 * Erases sessions in two steps. `begin` marks a session in its journal, which decides the race with a new run and
 * removes nothing. `complete` removes its memories and files, and last the journal, which says where the rest is.
 * Whoever meets a marked session may complete it.
 */
export class Eraser {
  readonly #engine: ErasureHost;
  readonly #missingAgents = new Set<string>();
  readonly #isAdmin: boolean;
  #memories = 0;

  /** Only an admin may erase a session that has an outcome for an approver to settle. */
  constructor(engine: ErasureHost, isAdmin = false) {
    this.#engine = engine;
    this.#isAdmin = isAdmin;
  }

  async memories(scope: MemoryScope): Promise<void> {
    for (const memory of memoriesOf(this.#engine)) this.#memories += await memory.erase(scope);
  }

  async oldMemories(before: number): Promise<void> {
    for (const memory of memoriesOf(this.#engine)) this.#memories += await memory.prune(before);
  }

  /** Resolves to nothing if the session of that run is gone. Throws `session_busy` or `unknown_agent` if it must stay. */
  async inspect(seen: RunSummary, terms: ErasureTerms): Promise<Candidate | undefined> {
    const candidate = await this.#find(seen);
    if (!candidate?.contents.runs.some(({ runId }) => runId === seen.runId)) return undefined;
    if (isUnfinished(candidate.latest.summary.status)) throw stillLive(seen.sessionId);
    await this.#check(candidate.contents, terms);
    if (!this.#isAdmin && !candidate.contents.terms) await this.#checkSettled(candidate.contents);
    return candidate;
  }

  /** False if the session has moved on since it was inspected. */
  async begin({ contents, latest }: Candidate, terms: ErasureTerms): Promise<boolean> {
    // The first terms stand, and so does the lease of whoever wrote them.
    return !!contents.terms || mark(this.#engine, contents, latest, terms);
  }

  /** Resolves once the session is gone, or is found to have no mark. It waits a while for another runtime that is at it. */
  complete(session: SessionKey, skips: { memories?: boolean; cursors?: boolean } = {}): Promise<void> {
    const engine = this.#engine;
    return engine.exclusively(JSON.stringify([session.tenant, session.sessionId]), async () => {
      for (const deadline = systemClock.monotonic() + 2 * engine.leaseMs; ; await sleep(POLL_MS)) {
        engine.checkOpen();
        const { contents, latest } = (await this.#find(session)) ?? {};
        if (!contents?.terms || !latest) return;
        const { terms } = contents;
        if (latest.owner === engine.owner || !isHeld(latest)) {
          await this.#check(contents, terms);
          const remove = (): Promise<boolean> => this.#remove({ ...contents, head: contents.head + 1 }, latest, skips);
          const isTaken = await mark(engine, contents, latest, terms);
          if (isTaken && (await underLease(engine, latest.summary.runId, remove))) return;
        }
        if (systemClock.monotonic() > deadline) throw beingErased(session.sessionId);
      }
    });
  }

  async finish(sessions: number): Promise<Erased> {
    await this.#engine.store.scrub?.();
    return { sessions, memories: this.#memories, missingAgents: [...this.#missingAgents] };
  }

  async #find(session: SessionKey): Promise<Candidate | undefined> {
    const { store } = this.#engine;
    const contents = await survey(store, session);
    const run = contents.runs.at(-1);
    // Read after the journal, so a write that changes the record makes the mark conflict.
    const latest = run && (await store.getRun(run.runId));
    return latest && { contents, latest };
  }

  async #check(contents: Contents, terms: ErasureTerms): Promise<void> {
    const { store, programs } = this.#engine;
    const missing = new Set<string>();
    for (const { work, children } of withDescendants(contents).toReversed()) {
      if (children.every((child) => child.work.every(({ agent }) => programs.has(agent)))) continue;
      // If that fails, the child's agent is reported as missing.
      for (const run of work)
        await programs
          .get(run.agent)
          ?.includeChildren?.(run)
          .catch(() => {});
    }
    for (const each of withDescendants(contents)) {
      // A child on another worker finishes its step after its root has failed, and may still write files.
      const childRun = each === contents ? undefined : each.runs.at(-1);
      const record = childRun && (await store.getRun(childRun.runId));
      if (record && isExecuting(record)) throw stillLive(contents.sessionId);
      for (const { agent } of each.work) {
        const needsMemory = terms.memories && each.remembering.has(agent);
        if (!programs.has(agent) || (needsMemory && !programs.get(agent)?.memory)) missing.add(agent);
      }
      await pace();
    }
    for (const agent of missing) this.#missingAgents.add(agent);
    const [agent] = missing;
    if (agent === undefined) return;
    const lack = programs.has(agent) ? "has no memory in this runtime" : "this runtime lacks";
    throw new TSManusError(
      "unknown_agent",
      `Session "${contents.sessionId}" was not erased. It used the agent "${agent}", which ${lack}, so not all of its ` +
        "files and memories can be reached. Erase from a runtime that has an agent of that name, with its memory if it had one.",
    );
  }

  async #checkSettled(root: Contents): Promise<void> {
    for (const { tenant, sessionId } of withDescendants(root)) {
      const query = { tenant, sessionId, status: "cancelled", hasRequests: true, limit: 1 } as const;
      if ((await this.#engine.store.listRuns(query)).length === 0) continue;
      throw new TSManusError(
        "session_busy",
        `Session "${root.sessionId}" has a cancelled call whose outcome is unknown. Erase again when an approver has settled it.`,
      );
    }
  }

  /** False if a journal has moved on, so that all must be looked at again. */
  async #remove(root: Contents, latest: StoredRun, skips: { memories?: boolean; cursors?: boolean }): Promise<boolean> {
    const { store, programs } = this.#engine;
    const { tenant, terms: { memories, keepsDecisions } = {} } = root;
    const family = withDescendants(root);
    for (const { sessionId, work } of family) {
      if (memories && !skips.memories) await this.memories({ tenant, owner: memories.owner, sessionId });
      for (const run of work) {
        await programs.get(run.agent)?.definition.eraseFiles?.(run);
        await pace();
      }
    }
    for (const { sessionId } of family) await eraseJobs(store, { tenant, sessionId });
    await eraseSessionFolder(root);
    const decisions = keepsDecisions ? family.flatMap((each) => each.decisions).sort((a, b) => a.at - b.at) : [];
    await keepDecisions(store, latest.summary, root.runs[0]?.user as string, decisions);
    const runIds = root.runs.map(({ runId }) => runId);
    const pointers = skips.cursors ? [] : await pointersFor(store, tenant, runIds);
    let { head } = root;
    for (; pointers.length > POINTERS_AT_ONCE; head++) {
      const some = pointers.splice(-POINTERS_AT_ONCE);
      if (!(await mark(this.#engine, { ...root, head }, latest, { memories, keepsDecisions }, some))) return false;
      await pace();
    }
    for (const child of family.slice(0, -1)) {
      if (!(await store.erase({ tenant, sessionId: child.sessionId, head: child.head, claims: child.claims })))
        return false;
      await pace();
    }
    return store.erase({ tenant, sessionId: root.sessionId, head, claims: [...root.claims, ...pointers] });
  }
}

/** For a run that wants the session's id. */
export async function completeErasure(engine: ErasureHost, session: SessionKey): Promise<void> {
  await new Eraser(engine).complete(session);
  engine.inBackground(async () => engine.store.scrub?.());
}

/** Completes the erasures that a crash or a failure has cut short. Resolves to those that this runtime cannot. */
export async function recoverErasures(engine: ErasureHost): Promise<{ runId: string; reason: string }[]> {
  const skipped: { runId: string; reason: string }[] = [];
  let isAnyErased = false;
  for await (const record of markedRuns(engine.store)) {
    if (isHeld(record)) continue;
    try {
      await new Eraser(engine).complete(record.summary);
      isAnyErased = true;
    } catch (error) {
      if (hasCode(error, "runtime_closed")) throw error;
      skipped.push({ runId: record.summary.runId, reason: `Its session cannot be erased: ${messageOf(error)}` });
    }
  }
  if (isAnyErased) await engine.store.scrub?.();
  return skipped;
}

function stillLive(sessionId: string): TSManusError {
  return new TSManusError(
    "session_busy",
    `Session "${sessionId}" has a run that is not finished. Cancel it or wait for it, then erase again.`,
  );
}
