import { isRecord } from "../../core/json.js";
import { readEntries } from "../../core/paging.js";
import type { ApprovalContext } from "../../core/tool.js";

const CODE_TOOLS: readonly string[] = ["bash", "python_execute"];

/** Each remark that tells the model of a background process's end begins so. */
const ENDED = /\[Process (\d+) (?:has ended|was stopped|is gone)/g;

/** What a session's earlier calls of Python and bash mean for this one. */
export interface CodeHistory {
  /** Those that calls have named. A call starts only once its hosts are approved. */
  readonly hosts: readonly string[];
  /** How many calls have started a background process. They are numbered from 1. */
  readonly started: number;
  /** The commands of those that the model takes to be running, by number. */
  readonly running: ReadonlyMap<number, string>;
}

export const NO_HISTORY: CodeHistory = { hosts: [], started: 0, running: new Map() };

/** Reads the journal up to this call, so that neither compaction, a restart nor a replay changes the answer. */
export async function readHistory({ store, tenant, sessionId, runId, callId }: ApprovalContext): Promise<CodeHistory> {
  if (!store) return NO_HISTORY;
  const hosts = new Set<string>();
  const running = new Map<number, string>();
  const numbers = new Map<string, number>();
  for await (const entry of readEntries(store, { tenant, sessionId }, 0)) {
    if ((entry.type !== "tool.started" && entry.type !== "tool.finished") || !CODE_TOOLS.includes(entry.tool)) continue;
    if (entry.runId === runId && entry.callId === callId) break;
    const call = `${entry.runId} ${entry.callId}`;
    if (entry.type === "tool.finished") {
      if (entry.status === "refused") running.delete(numbers.get(call) ?? 0);
      for (const [, number] of entry.output.matchAll(ENDED)) running.delete(Number(number));
    } else if (isRecord(entry.input)) {
      if (Array.isArray(entry.input.hosts)) for (const host of entry.input.hosts) hosts.add(String(host));
      if (entry.input.background !== true) continue;
      numbers.set(call, numbers.size + 1);
      running.set(numbers.size, String(entry.input.command));
    }
  }
  return { hosts: [...hosts], started: numbers.size, running };
}
