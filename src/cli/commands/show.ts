import type { Entry } from "../../core/entries.js";
import { textOf } from "../../core/messages.js";
import { readEntries } from "../../core/paging.js";
import type { RunSummary } from "../../core/result.js";
import { Redactor } from "../../runtime/watch/redactor.js";
import { EXIT } from "../exit.js";
import type { Flags } from "../flags.js";
import { type Host, withHost } from "../host.js";
import { moment, oneLine } from "../terminal/format.js";
import type { Screen, Style } from "../terminal/screen.js";
import { Activity } from "../views/activity.js";
import { tellConflicts, tellFiles, tellHowToGoOn, tellTotals } from "../views/ending.js";
import { workspaceOfRun } from "../workspace.js";

export function show(screen: Screen, flags: Flags, [runId = ""]: readonly string[]): Promise<number> {
  return withHost(screen, flags, "read", async (host) => {
    const run = await host.view.get(runId);
    if (flags.json) screen.json(run);
    else await tellRun(host, run);
    return EXIT.completed;
  });
}

async function tellRun(host: Host, run: RunSummary): Promise<void> {
  const { screen, flags, store } = host;
  const say = (text: string, style?: Style): void => {
    const plain = screen.plain(text).trim();
    if (plain) screen.print(style ? screen.paint(style, plain, screen.out) : plain);
  };
  say(`${run.runId} · session ${run.sessionId}\n${run.agent} for ${run.user} · ${moment(run.startedAt)}`, "dim");
  const activity = new Activity(screen, screen.out, flags.full ?? false);
  let lastText = "";
  for await (const entry of entriesOf(host, run)) {
    if (entry.type === "run.started") {
      say(`> ${textOf(entry.input)}`, "bold");
    } else if (entry.type === "model.replied") {
      if (flags.full) say(entry.message.reasoning ?? "", "dim");
      say(entry.message.text);
      if (entry.message.text.trim()) lastText = entry.message.text;
    } else if (entry.type === "request.opened" && entry.request.kind === "question") {
      say(`The agent asked: ${entry.request.question}`, "yellow");
    } else if (entry.type === "run.finished") {
      if (entry.text !== lastText) say(entry.text);
      if (entry.error) say(oneLine(entry.error.message), "red");
      if (entry.by) say(`${entry.by} cancelled the run.`, "yellow");
    } else {
      activity.tell(entry);
    }
  }
  tellFiles(screen, screen.out, await workspaceOfRun(store, run), run.files ?? []);
  tellTotals(screen, screen.out, run, run.updatedAt - run.startedAt);
  tellConflicts(screen, run);
  tellHowToGoOn(host, screen.out, run);
}

/** What is stored now. A handle's events would wait for a running run to end, and its process may be dead. */
async function* entriesOf({ store, config }: Host, run: RunSummary): AsyncGenerator<Entry> {
  const redactor = new Redactor(config.options.redact);
  const { firstSeq = 1 } = (await store.getRun(run.runId)) ?? {};
  for await (const entry of readEntries(store, run, firstSeq - 1)) {
    if (entry.runId === run.runId) yield redactor.fields(entry);
  }
}
