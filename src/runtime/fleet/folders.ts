import { access } from "node:fs/promises";
import { type Agent, linkedAgentsOf } from "../../core/agent.js";
import type { Entry, RunStarted } from "../../core/entries.js";
import { TSManusError } from "../../core/errors.js";
import { fold } from "../../core/fold.js";
import type { RunInfo } from "../../core/identity.js";
import { runInfoOf } from "../../core/projection.js";
import type { RunState } from "../../core/state.js";
import { makeFolder } from "../../stores/state-folder.js";

function foldersOf(agent: Agent, run: RunInfo): string[] {
  const all = new Set([agent]);
  for (const each of all) for (const child of linkedAgentsOf(each)) all.add(child);
  return [...new Set([...all].flatMap(({ folderOf }) => folderOf?.(run) ?? []))];
}

/** Whoever queues a run makes its workspaces. So a worker that finds none is not on the same volume. */
export async function withFolders(
  agent: Agent,
  started: RunStarted,
  runId: string,
  sessionId: string,
): Promise<RunStarted> {
  const { run } = fold([{ ...started, runId, seq: 1, at: 0 } satisfies Entry]);
  const folders = foldersOf(agent, runInfoOf(run as RunState, sessionId));
  for (const folder of folders) makeFolder(folder);
  return folders.length > 0 ? { ...started, hasFolders: true } : started;
}

export async function checkFolders(agent: Agent, run: RunState, sessionId: string): Promise<void> {
  for (const folder of run.hasFolders ? foldersOf(agent, runInfoOf(run, sessionId)) : []) {
    await access(folder).catch((cause) => {
      const advice = "Mount the volume that holds the servers' workspaces at the same place here.";
      throw new TSManusError("invalid_config", `This worker cannot see the workspace ${folder}. ${advice}`, { cause });
    });
  }
}
