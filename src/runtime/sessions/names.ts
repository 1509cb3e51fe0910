import { TSManusError } from "../../core/errors.js";
import { checkId } from "../../core/ids.js";
import { hashOf, type Job, jobsOf, newVersion } from "../../core/jobs.js";
import type { SessionKey, Store } from "../../core/store.js";
import { type Caller, scopeOf } from "../access.js";
import type { Engine } from "../engine.js";
import { isMarked } from "../erasure/mark.js";

const MAX_NAME_CHARS = 200;

function idOf({ tenant, sessionId }: SessionKey): string {
  return `name_${hashOf(tenant, sessionId).slice(0, 48)}`;
}

/** The name that a person gave the session, not redacted. */
export async function givenName({ jobs }: Store, session: SessionKey): Promise<string | undefined> {
  return (await jobs?.get(idOf(session)))?.data.name as string | undefined;
}

/** A name is a job that is never due, so it is erased, exported and migrated with its session. */
export async function rename(
  engine: Pick<Engine, "store" | "checkOpen">,
  caller: Caller,
  sessionId: string,
  given: string,
): Promise<void> {
  engine.checkOpen();
  const { store } = engine;
  const name = checkName(given);
  const query = { ...scopeOf(caller), sessionId: checkId("sessionId", sessionId), rootsOnly: true, limit: 1 } as const;
  const [latest] = await store.listRuns(query);
  if (!latest) throw sessionNotFound(sessionId);
  const { tenant, user, runId } = latest.summary;
  const jobs = jobsOf(store, "the names of sessions");
  const id = idOf(latest.summary);
  const job: Job = { id, kind: "name", tenant, user, sessionId, version: newVersion(), data: { name } };
  await jobs.change([name ? { id, job } : { id }]);
  // An erasure that begins after this finds the job. One that has begun may be past its jobs already.
  const now = await store.getRun(runId);
  if (now && !isMarked(now)) return;
  await jobs.change([{ id, ifVersion: job.version }]);
  await store.scrub?.();
  throw sessionNotFound(sessionId);
}

/** One line, with no space at its ends. */
function checkName(given: unknown): string {
  const name = typeof given === "string" ? given.replace(/\s+/g, " ").trim() : undefined;
  if (name !== undefined && name.length <= MAX_NAME_CHARS && !/[\p{Cc}\p{Cs}]/u.test(name)) return name;
  throw new TSManusError("invalid_input", `name must be a string of at most ${MAX_NAME_CHARS} printable characters.`);
}

function sessionNotFound(sessionId: string): TSManusError {
  return new TSManusError("not_found", `There is no session with the id ${JSON.stringify(sessionId)}.`);
}
