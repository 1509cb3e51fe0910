import { existsSync } from "node:fs";
import { z } from "zod";
import { splitAttachments } from "../../core/attachments.js";
import { hasCode } from "../../core/errors.js";
import { type Input, textOf } from "../../core/messages.js";
import type { RunResult, RunSummary } from "../../core/result.js";
import { isUnfinished } from "../../core/state.js";
import type { Runtime } from "../../runtime/api.js";
import { defaultWorkspace } from "../../stores/session-folders.js";
import type { Logger } from "../../telemetry/logger.js";
import type { Caller } from "../callers.js";
import { HttpError } from "../errors.js";
import { Id } from "../schemas.js";
import { type FoundFile, filesIn, locateFile, noSuchFile } from "../session-files.js";
import type { Session } from "../sessions.js";
import { MAX_MANIFEST_FILES, VersionStore, versionOf } from "./version-store.js";

export const Version = z.object({ runId: Id.optional(), at: z.enum(["start", "end"]).optional() });

const startOf = (runId: string): string => `${runId} start`;
/** A failed run that is resumed ends again. */
const endOf = ({ runId, status, steps }: RunSummary): string => `${runId} ${status} ${steps}`;

/** For `catch`. A full disk must not stop a conversation: the turn then says that its version is not kept. */
function reporting(logger: Logger): (error: unknown) => undefined {
  return (err) => {
    if (!hasCode(err, "runtime_closed")) logger.warn({ err }, "Cannot keep the versions of a run's files");
    return undefined;
  };
}

/** Copies the files before their run can change them. Call the result with the run's id, once it has one. */
export async function keepAttachments(
  session: Session,
  { input, files: named = [] }: { readonly input: unknown; readonly files?: readonly string[] },
  logger: Logger,
): Promise<(runId: string) => Promise<void>> {
  const store = new VersionStore(session.workspace);
  // An edit and a second try have the list in their text.
  const text = typeof input === "string" || Array.isArray(input) ? textOf(input as Input) : "";
  const paths = [...new Set([...named, ...splitAttachments(text).attached])].slice(0, MAX_MANIFEST_FILES);
  const files: FoundFile[] = [];
  for (const path of paths) files.push(...(await locateFile(session, path).then(Array.of<FoundFile>, () => [])));
  const manifest = files.length > 0 && (await store.change(() => store.copy(files)).catch(reporting(logger)));
  return async (runId) => {
    if (!manifest || store.hasManifest(startOf(runId))) return;
    await store.change(() => store.saveManifest(startOf(runId), manifest)).catch(reporting(logger));
  };
}

/** Keeps the files as a finished run has left them, unless that is done. Call it before anything else may change them. */
export async function keepResults(run: RunSummary | undefined, logger: Logger): Promise<void> {
  if (!run || isUnfinished(run.status)) return;
  const workspace = defaultWorkspace(run);
  const store = new VersionStore(workspace);
  const handed = new Set(run.files);
  const order = (a: FoundFile, b: FoundFile): number =>
    Number(handed.has(b.name)) - Number(handed.has(a.name)) || b.stats.mtimeMs - a.stats.mtimeMs;
  await store
    .change(async () => {
      if (store.hasManifest(endOf(run))) return;
      const { files } = await filesIn(workspace);
      await store.saveManifest(endOf(run), await store.copy(files.sort(order)));
    })
    .catch(reporting(logger));
}

/** For a run that has just stopped. A schedule or the host's own code may start the next, unseen by any route. */
export async function keepResultsOf(runtime: Runtime, tenant: string, run: RunResult, logger: Logger): Promise<void> {
  const { runId, sessionId, status } = run;
  if (isUnfinished(status) || !existsSync(defaultWorkspace({ tenant, sessionId }))) return;
  const view = runtime.as({ tenant, user: "server", roles: ["admin"] });
  const [latest, before] = (await view.runs({ sessionId, limit: 2 }).catch(reporting(logger))) ?? [];
  const ended = latest?.runId !== runId && latest?.steps === 0 ? before : latest;
  if (ended?.runId === runId) await keepResults(ended, logger);
}

export async function forgetVersions({ workspace }: Session, name: string): Promise<void> {
  const store = new VersionStore(workspace);
  await store.change(() => store.remove(name));
}

/** Never gives an earlier run the bytes of a later one: a version that is not kept is `not_found`. */
export async function fileAt(
  caller: Caller,
  session: Session,
  path: string,
  { runId, at }: z.output<typeof Version>,
): Promise<FoundFile> {
  if (runId === undefined) return locateFile(session, path);
  const run = await caller.view.get(runId);
  if (run.sessionId !== session.id)
    throw new HttpError("invalid_input", `runId: run ${runId} is not in this session.`, "runId");
  const current = await locateFile(session, path).catch((error) =>
    error instanceof HttpError ? undefined : Promise.reject(error),
  );
  const name = current?.name ?? path;
  const store = new VersionStore(session.workspace);
  const attached = at === "start" ? (await store.manifest(startOf(runId))).get(name) : undefined;
  const version = attached ?? (await store.manifest(endOf(run))).get(name);
  if (version === undefined) {
    if (!current) throw noSuchFile(path);
    if (session.latest?.runId === runId || Math.floor(current.stats.mtimeMs) <= run.updatedAt) return current;
  } else {
    const isUnchanged = current && versionOf(name, current.stats) === version;
    const file = (await store.find(name, version)) ?? (isUnchanged && current);
    if (file) return file;
  }
  throw new HttpError("not_found", `The version of ${JSON.stringify(path)} that run ${runId} had is not kept.`);
}
