import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { RunInfo } from "../../core/identity.js";
import type { RunSummary } from "../../core/result.js";
import { isUnfinished } from "../../core/state.js";
import { STATE_FOLDER } from "../../stores/state-folder.js";
import { ChangeLog, type Undone } from "../../toolkit/changes/log.js";
import { replacedFolder, undoableRuns, undoRun } from "../../toolkit/changes/undo.js";
import { openWorkspace } from "../../toolkit/workspace/workspace.js";
import type { Conversation } from "../conversation.js";
import { wrongCall } from "../exit.js";
import { agentNamed, type Host } from "../host.js";
import { oneLine } from "../terminal/format.js";
import { printFiles, shownPath } from "../views/ending.js";
import { contextOfRun, workspaceIn } from "../workspace.js";

/** Takes back the turns of a chat, the last one first. It lasts until the next message. */
export class Undoer {
  readonly #host: Host;
  readonly #conversation: Conversation;
  #isFirst = true;

  constructor(host: Host, conversation: Conversation) {
    this.#host = host;
    this.#conversation = conversation;
  }

  async undoNext(): Promise<void> {
    const { screen, agentSet } = this.#host;
    const runs = await this.#conversation.runs();
    const [latest] = runs;
    if (latest && isUnfinished(latest.status)) throw wrongCall(`The last turn is still ${latest.status}.`);
    const log = latest && (await this.#logOf(latest));
    const undoable = log ? await undoableRuns(log) : undefined;
    const run = runs.find(({ runId }) => undoable?.has(runId));
    const isFirst = this.#isFirst;
    this.#isFirst = false;
    if (!log || !run) {
      const why = agentSet.isGeneral ? "" : " Only the changes of the general agent's tools are recorded.";
      return screen.note(`There are no file changes to undo.${why}`);
    }
    const title = JSON.stringify(oneLine(screen.plain(run.title)));
    if (run !== latest && isFirst)
      return screen.note(`The last turn has no file changes to undo. /undo again takes back ${title}.`);
    const undone = await undoRun(log, run.runId);
    const hasUndoneAny = undone.restored.length + undone.removed.length > 0;
    screen.note(
      hasUndoneAny ? `Undid ${title}. The model is told with your next message.` : `No file of ${title} was undone.`,
    );
    await this.#print(log, undone);
  }

  async #logOf(run: RunSummary): Promise<ChangeLog | undefined> {
    const { store, agentSet, protect, undoDir } = this.#host;
    const info = { ...run, roles: [], context: (await contextOfRun(store, run)) ?? {} };
    const folder = agentNamed(agentSet, run.agent)?.folderOf?.(info as unknown as RunInfo) ?? workspaceIn(info);
    if (!existsSync(folder)) return undefined;
    const workspace = await openWorkspace(folder, protect);
    // A config file's own general agent has the default.
    const places = [undoDir, `${STATE_FOLDER}/undo`].filter((place) => place !== undefined);
    return places.map((place) => new ChangeLog(workspace, resolve(place), run)).find(({ exists }) => exists);
  }

  async #print(log: ChangeLog, undone: Undone): Promise<void> {
    const { screen } = this.#host;
    const groups = {
      "Restored:": undone.restored,
      "Removed:": undone.removed,
      "Left as they are, since they were changed afterwards:": undone.changedSince,
      "Left as they are, since no copy was kept:": undone.withoutCopy,
    };
    for (const [label, names] of Object.entries(groups))
      printFiles(screen, screen.err, log.workspace.root, names, label);
    const entries = await log.standing();
    const start = entries.findIndex((entry) => entry.type === "changed" && entry.runId === undone.runId);
    if (entries.slice(start).some(({ type }) => type === "committing")) screen.note("Commits stay as they are.");
    const folder = replacedFolder(log);
    if (existsSync(folder))
      screen.note(screen.paint("dim", `Until the next undo, the undone files are in ${shownPath(screen, folder)}`));
  }
}
