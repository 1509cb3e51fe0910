import { unescape as decoded } from "node:querystring";
import { setImmediate } from "node:timers/promises";
import type { Entry, ToolStarted } from "../../core/entries.js";
import type { RunInfo } from "../../core/identity.js";
import { isRecord, type Json } from "../../core/json.js";
import { textOf } from "../../core/messages.js";
import { readEntries } from "../../core/paging.js";
import { isConfirmation } from "../../core/requests.js";
import type { Store } from "../../core/store.js";
import { addressOf, mentions, siteOf } from "./mentions.js";

/** What a session's journals say about a URL. */
export interface Provenance {
  /** It came whole from the user, a search result or a fetched page, so the model has put nothing into it. */
  readonly isGiven: boolean;
  /** The user has confirmed a call to its host. */
  readonly isConfirmed: boolean;
  /** The model has seen memories, or has run code, which may have read files that are gone by now. */
  readonly hasReadPrivately: boolean;
}

/**
 * Reads the journals, and not the prompt, so that neither compaction nor a restart changes the answer. A run's children
 * share its workspace and pass each other text, so they count as one session. Once `isGiven`, the rest is not looked for.
 */
export async function provenanceOf(url: URL, run: RunInfo, store: Store): Promise<Provenance> {
  let [isConfirmed, hasReadPrivately] = [false, false];
  const sessions = new Set([run.root?.sessionId ?? run.sessionId, run.sessionId]);
  for (const sessionId of sessions) {
    const calls = new Map<string, ToolStarted>();
    const asked = new Set<string>();
    for await (const entry of readEntries(store, { tenant: run.tenant, sessionId }, 0)) {
      if (entry.type === "child.started") sessions.add(entry.childSessionId);
      if (entry.type === "tool.started") calls.set(entry.callId, entry);
      if (entry.type === "request.opened" && isConfirmation(entry.request) && entry.request.tool === "web_fetch") {
        const fetched = urlIn(entry.request.input);
        if (fetched && siteOf(fetched) === siteOf(url)) asked.add(entry.request.id);
      }
      if (entry.type === "request.answered" && asked.has(entry.requestId)) {
        isConfirmed ||= "approve" in entry.answer && entry.answer.approve;
      }
      hasReadPrivately ||= readsPrivately(entry);
      const fromUser = wordsOfUser(entry);
      const fromWeb =
        entry.type === "tool.finished" && entry.status === "ok" && isUrlSource(calls.get(entry.callId), url);
      const text = fromWeb ? entry.output : fromUser;
      if (!text) continue;
      if (await mentions(text, url, !fromWeb)) return { isGiven: true, isConfirmed, hasReadPrivately };
      if (fromWeb) await setImmediate();
    }
  }
  return { isGiven: false, isConfirmed, hasReadPrivately };
}

function urlIn(input: Json): URL | null {
  return isRecord(input) && typeof input.url === "string" ? URL.parse(input.url) : null;
}

function readsPrivately(entry: Entry): boolean {
  if (entry.type === "memory.recalled") return !!entry.text;
  return entry.type === "tool.started" && (entry.effect === "exec" || entry.tool === "recall");
}

/** A child's input is a model's writing. */
function wordsOfUser(entry: Entry): string | undefined {
  if (entry.type === "request.answered") return "text" in entry.answer ? entry.answer.text : undefined;
  return entry.type === "message.sent" || (entry.type === "run.started" && !entry.parent)
    ? textOf(entry.input)
    : undefined;
}

/** Whether this call's result can show that the URL is not the model's. A page or a search may repeat what it was sent. */
function isUrlSource(call: ToolStarted | undefined, url: URL): boolean {
  if (!call || !isRecord(call.input)) return false;
  const has = (sent: string, part: string): boolean =>
    decoded(sent).toLowerCase().includes(decoded(part).toLowerCase());
  if (call.tool === "web_search") return !has(String(call.input.query), addressOf(url));
  const fetched = call.tool === "web_fetch" && !call.input.save_as && urlIn(call.input);
  if (!fetched) return false;
  return siteOf(fetched) === siteOf(url) || !has(fetched.pathname + fetched.search, siteOf(url));
}
