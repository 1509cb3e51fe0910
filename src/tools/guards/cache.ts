import type { ToolOutcome } from "../../core/extension.js";
import { canonicalJson, type Json } from "../../core/json.js";
import { sha256 } from "../../core/text.js";
import type { AuthorisedCall, Guard } from "../execution.js";

const DEFAULT_TTL_MS = 5 * 60_000;
const MAX_RESULTS = 1_000;
const MAX_RESULT_CHARS = 100_000;

interface Cached {
  readonly outcome: ToolOutcome;
  readonly tenant: string;
  readonly user: string;
  readonly sessionId: string;
  /** The session's count of writes when the call began. */
  readonly writes: number;
  /** When the call began, by the wall clock and by the monotonic one. */
  readonly begunAt: number;
  readonly since: number;
  readonly ttlMs: number;
}

/** The journal tells of a session's writes even where another process made them. */
function isFresh(cached: Cached, { host }: AuthorisedCall): boolean {
  const ageMs = host.clock.monotonic() - cached.since;
  if (ageMs >= cached.ttlMs) return false;
  const { writes, lastWriteAt } = host.state;
  if (cached.sessionId === host.info.sessionId) return cached.writes === writes;
  // The two differ if the wall clock has stepped, and the write may be from either side of the step.
  return Math.min(cached.begunAt, Math.ceil(host.clock.now() - ageMs)) > lastWriteAt;
}

/** Reuses results of `read` tools that opt in, for the same tenant, user, agent, context, tool and input. */
export function resultCache(): Guard {
  const results = new Map<string, Cached>();

  async function write(
    authorised: AuthorisedCall,
    next: (authorised: AuthorisedCall) => Promise<ToolOutcome>,
  ): Promise<ToolOutcome> {
    const { tenant, user } = authorised.host.info;
    try {
      return await next(authorised);
    } finally {
      for (const [key, cached] of results) if (cached.tenant === tenant && cached.user === user) results.delete(key);
    }
  }

  async function read(
    authorised: AuthorisedCall,
    next: (authorised: AuthorisedCall) => Promise<ToolOutcome>,
  ): Promise<ToolOutcome> {
    const { host, tool, record } = authorised;
    const { tenant, user, sessionId, agent, context } = host.info;
    const key = sha256(
      canonicalJson([tenant, user, agent, context, tool.name, JSON.parse(authorised.inputText) as Json]),
    );
    const cached = results.get(key);
    if (cached && isFresh(cached, authorised)) {
      record.via = "cache";
      return cached.outcome;
    }
    const [begunAt, since] = [host.clock.now(), host.clock.monotonic()];
    const { writes } = host.state;
    const outcome = await next(authorised);
    results.delete(key);
    if (
      outcome.status === "ok" &&
      !authorised.call.continuation &&
      !record.changes &&
      !record.ending &&
      !record.images &&
      outcome.output.length <= MAX_RESULT_CHARS
    ) {
      const ttlMs = typeof tool.cache === "object" ? tool.cache.ttlMs : DEFAULT_TTL_MS;
      results.set(key, { outcome: Object.freeze(outcome), tenant, user, sessionId, writes, begunAt, since, ttlMs });
      if (results.size > MAX_RESULTS) results.delete(results.keys().next().value as string);
    }
    return outcome;
  }

  return (authorised, next) => {
    if (authorised.effect !== "read") return write(authorised, next);
    // A child's journal does not tell of the writes of the others in its tree.
    return authorised.tool.cache && !authorised.host.info.root ? read(authorised, next) : next(authorised);
  };
}
