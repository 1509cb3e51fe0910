import { fold } from "../core/fold.js";
import type { RunInfo } from "../core/identity.js";
import type { AgentMemory, MemoryScope } from "../core/memory.js";
import { readEntries } from "../core/paging.js";
import { runInfoOf } from "../core/projection.js";
import type { RunSummary } from "../core/result.js";
import { isUnfinished, type RunState } from "../core/state.js";
import { type ClaimChange, type Erasure, isDriven, type SessionKey } from "../core/store.js";
import type { Erased } from "./api.js";
import type { Engine } from "./engine.js";

const ERASED_RESULT = "This operation was carried out earlier. Its result has since been erased.";

interface Contents extends Erasure {
  readonly runs: readonly RunInfo[];
  /** The sessions of its runs' children. */
  readonly children: readonly Contents[];
}

export function memoriesOf(engine: Engine): Set<AgentMemory> {
  return new Set([...engine.agents.values()].flatMap(({ definition }) => definition.memory ?? []));
}

/** A session's journal goes last, since it says where the rest is: an erasure that fails halfway can be repeated. */
export class Eraser {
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

  /** Resolves to false if the session has moved on from the run that was seen as its latest, or a child is still at work. */
  async session(seen: RunSummary): Promise<boolean> {
    const contents = await this.#survey(seen);
    const status = (await this.#engine.store.getRun(seen.runId))?.summary.status;
    if (contents.runs.at(-1)?.runId !== seen.runId || !status || isUnfinished(status))
      return contents.runs.length === 0;
    const isErased = !(await this.#hasChildAtWork(contents)) && (await this.#remove(contents));
    this.#sessions += Number(isErased);
    return isErased;
  }

  async finish(): Promise<Erased> {
    await this.#engine.store.scrub?.();
    return { sessions: this.#sessions, memories: this.#memories, missingAgents: [...this.#missingAgents] };
  }

  async #survey({ tenant, sessionId }: SessionKey): Promise<Contents> {
    const { store } = this.#engine;
    const runs: RunInfo[] = [];
    const claims: ClaimChange[] = [];
    const childIds = new Set<string>();
    let head = 0;
    for await (const entry of readEntries(store, { tenant, sessionId }, 0)) {
      head = entry.seq;
      if (entry.type === "run.started") {
        runs.push(runInfoOf(fold([entry]).run as RunState, sessionId));
        if (entry.key) claims.push({ key: entry.key });
      } else if (entry.type === "child.started") {
        childIds.add(entry.childSessionId);
      } else if (entry.type === "tool.started" && entry.key) {
        const claim = await store.getClaim(entry.key);
        // The key stays taken, as hashes, or an erased refund could be paid again.
        if (claim?.runId === entry.runId && claim.output !== undefined)
          claims.push({ key: entry.key, claim: { ...claim, output: ERASED_RESULT } });
      }
    }
    const children: Contents[] = [];
    for (const id of childIds) children.push(await this.#survey({ tenant, sessionId: id }));
    return { tenant, sessionId, head, claims, runs, children };
  }

  /** A child on another worker finishes its step after its root has failed, and may still write files. */
  async #hasChildAtWork({ children }: Contents): Promise<boolean> {
    for (const child of children) {
      const latest = child.runs.at(-1);
      const record = latest && (await this.#engine.store.getRun(latest.runId));
      if ((record && isDriven(record)) || (await this.#hasChildAtWork(child))) return true;
    }
    return false;
  }

  async #remove({ runs, children, ...erasure }: Contents): Promise<boolean> {
    const { store, agents } = this.#engine;
    for (const child of children) if (!(await this.#remove(child))) return false;
    for (const run of runs) {
      if (!agents.has(run.agent)) this.#missingAgents.add(run.agent);
      await agents.get(run.agent)?.definition.eraseFiles?.(run);
    }
    return store.erase(erasure);
  }
}
