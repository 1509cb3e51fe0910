import type { Entry } from "../../core/entries.js";
import { textOf } from "../../core/messages.js";
import { readEntries } from "../../core/paging.js";
import type { RunSummary } from "../../core/result.js";
import { isUnfinished } from "../../core/state.js";
import type { SessionKey } from "../../core/store.js";
import { repeatsParent } from "../../runtime/events/descendants.js";
import { Redactor } from "../../runtime/events/redactor.js";
import { EXIT } from "../exit.js";
import type { Flags } from "../flags.js";
import { type Host, withHost } from "../host.js";
import { moment, oneLine } from "../terminal/format.js";
import type { Screen, Style } from "../terminal/screen.js";
import { Activity, isStep } from "../views/activity.js";
import { printCaveats, printFiles, printHowToGoOn, printTotals } from "../views/ending.js";
import { Teamwork } from "../views/teamwork.js";
import { workspaceOfRun } from "../workspace.js";

export function show(screen: Screen, flags: Flags, [runId = ""]: readonly string[]): Promise<number> {
  return withHost(screen, flags, "read", async (host) => {
    const run = await host.view.get(runId);
    if (flags.json) screen.json(run);
    else await printRun(host, run);
    return EXIT.completed;
  });
}

async function printRun(host: Host, run: RunSummary): Promise<void> {
  const { screen, flags, store } = host;
  const say = (text: string, style?: Style): void => {
    const plain = screen.plain(text).trim();
    if (plain) screen.print(style ? screen.paint(style, plain, screen.out) : plain);
  };
  say(`${run.runId} · session ${run.sessionId}\n${run.agent} for ${run.user} · ${moment(run.startedAt)}`, "dim");
  const activities = new Map<string, Activity>();
  const teamwork = new Teamwork(screen, screen.out, false);
  let lastText = "";
  let lastRunId = run.runId;
  let steps = 0;
  for await (const entry of entriesOf(host, run)) {
    if (isStep(entry)) steps++;
    const child = teamwork.labelOf(entry.runId);
    if (child !== undefined && flags.full) {
      if (entry.runId !== lastRunId) say(`[${child}] ${entry.runId}`, "bold");
      lastRunId = entry.runId;
      teamwork.take(entry);
    } else {
      teamwork.print(entry);
      if (teamwork.covers(entry)) continue;
      if (!entry.type.startsWith("child.")) lastRunId = entry.runId;
    }
    const activity = activities.get(entry.runId) ?? new Activity(screen, screen.out, flags.full ?? false);
    activities.set(entry.runId, activity);
    activity.print(entry);
    if (entry.type === "run.started") {
      say(`> ${textOf(entry.input)}`, "bold");
    } else if (entry.type === "model.replied") {
      if (flags.full) say(entry.message.reasoning ?? "", "dim");
      say(entry.message.text);
      if (entry.message.text.trim()) lastText = entry.message.text;
    } else if (entry.type === "request.opened" && entry.request.kind === "question") {
      say(`${entry.request.handOver ? "Handed over" : "The agent asked"}: ${entry.request.question}`, "yellow");
    } else if (entry.type === "run.finished") {
      teamwork.printPlan(`${teamwork.checklist.summary}:`);
      if (entry.text !== lastText) say(entry.text);
      if (entry.error) say(oneLine(entry.error.message), "red");
      if (entry.by) say(`${entry.by} cancelled the run.`, "yellow");
    }
  }
  if (isUnfinished(run.status)) teamwork.printPlan(`${teamwork.checklist.summary}:`);
  printFiles(screen, screen.out, await workspaceOfRun(store, run), run.files ?? []);
  printTotals(screen, screen.out, { ...run, steps }, run.updatedAt - run.startedAt);
  printCaveats(screen, run);
  printHowToGoOn(host, screen.out, { ...run, steps });
}

/** What is stored now. A handle's events would wait for a running run to end, and its process may be dead. */
async function* entriesOf({ store, config }: Host, run: RunSummary): AsyncGenerator<Entry> {
  const redactor = new Redactor(config.options.redact);
  const { firstSeq = 1 } = (await store.getRun(run.runId)) ?? {};
  async function* read(session: SessionKey, runId: string, after: number, upTo?: number): AsyncGenerator<Entry> {
    for await (const entry of readEntries(store, session, after, upTo)) {
      if (entry.runId !== runId || (runId !== run.runId && repeatsParent(entry))) continue;
      if (entry.type !== "child.advanced") yield redactor.fields(entry);
      else yield* read({ ...session, sessionId: entry.childSessionId }, entry.childRunId, entry.after, entry.upTo);
    }
  }
  yield* read({ tenant: run.tenant, sessionId: run.sessionId }, run.runId, firstSeq - 1);
}
