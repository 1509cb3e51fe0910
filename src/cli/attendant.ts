import { hasCode, messageOf } from "../core/errors.js";
import type { Answer, Request } from "../core/requests.js";
import type { RunResult, RunSummary } from "../core/result.js";
import type { RunHandle } from "../runtime/api.js";
import { changedFiles, type WorkspaceSnapshot } from "../toolkit/files.js";
import { EXIT } from "./exit.js";
import type { Host } from "./host.js";
import { requireServers } from "./mcp/servers.js";
import { promptFor } from "./prompts.js";
import { onAbort, Signals } from "./signals.js";
import { Keyboard } from "./terminal/keyboard.js";
import { type Standing, tellConflicts, tellFiles, tellHowToGoOn, tellTotals } from "./views/ending.js";
import { Progress } from "./views/progress.js";
import { contextOfRun, workspaceIn } from "./workspace.js";

/** A run that was just started or continued. */
export interface Attended {
  readonly handle: RunHandle;
  /** The steps that it had made before. */
  readonly steps: number;
  /** Entries up to this `seq` are history, and are not shown again. */
  readonly knownUpTo: number;
  readonly workspace: string;
  readonly snapshot: WorkspaceSnapshot;
}

/** Stays with a run until it ends or must wait: shows it, puts its requests to the user, and heeds the signals. */
export class Attendant {
  readonly signals = new Signals();
  readonly keyboard: Keyboard | undefined;
  readonly #host: Host;
  readonly #showsProgress: boolean;
  /** The request that was last put to the user, who need not be shown it, or their own answer, again. */
  #promptedId: string | undefined;

  constructor(host: Host) {
    this.#host = host;
    this.keyboard = Keyboard.of(host.screen);
    this.#showsProgress = !host.flags.json || (host.screen.err.isTTY && !host.screen.isShared);
  }

  async prepareModel(): Promise<void> {
    const signal = this.signals.either;
    await this.#host.cast.local?.prepare(signal).finally(() => signal.throwIfAborted());
    signal.throwIfAborted();
  }

  /** Says which run this is, before anything can go wrong with it. */
  announce(agent: string, { id, sessionId }: RunHandle): void {
    const { screen, cast } = this.#host;
    const model = cast.agents.find(({ name }) => name === agent)?.model.id;
    const parts = [id, `session ${sessionId}`, ...(model ? [model] : [])];
    if (this.#showsProgress) screen.note(screen.paint("dim", screen.plain(parts.join(" · "))));
  }

  /** Attends a stored run, which `goOn` sets going again. */
  async continue(run: RunSummary, goOn: () => Promise<RunHandle>): Promise<number> {
    const { store, protect, servers } = this.#host;
    const context = await contextOfRun(store, run);
    if (run.status !== "completed" && run.status !== "cancelled") requireServers(servers, run.runId, context);
    const workspace = workspaceIn({ ...run, context });
    const [knownUpTo = 0] = await store.heads([run]);
    // With no stamps, every file that changed since the run began counts, whichever process drove it then.
    const snapshot = { stamps: new Map<string, string>(), complete: false, takenAt: run.startedAt + 1, protect };
    const handle = await goOn();
    this.announce(run.agent, handle);
    return this.attend({ handle, steps: run.steps, knownUpTo, workspace, snapshot });
  }

  /** Gives the exit code. */
  async attend(attended: Attended): Promise<number> {
    const { screen, runtime } = this.#host;
    const began = Date.now();
    const progress = this.#showsProgress ? new Progress(screen) : undefined;
    const watched = { handle: attended.handle, steps: attended.steps, cursor: undefined as string | undefined };
    let cancelled: Promise<void> | undefined;
    const listeners = [
      onAbort(this.signals.interrupt, () => {
        if (this.keyboard && !this.keyboard.isAsking) screen.note("");
        cancelled = watched.handle.cancel().catch((error) => screen.error(`Cannot cancel: ${messageOf(error)}`));
      }),
      // An error in closing is reported by the host, which closes the runtime again.
      onAbort(this.signals.ending, () => void runtime.close().catch(() => undefined)),
    ];

    const watch = async (): Promise<RunResult> => {
      progress?.begin();
      try {
        for await (const event of watched.handle.events({ after: watched.cursor })) {
          if ("seq" in event) {
            watched.cursor = event.cursor;
            if (event.runId === watched.handle.id && event.seq <= attended.knownUpTo) continue;
            if (event.type === "model.replied" && event.runId === watched.handle.id) watched.steps = event.step;
          }
          if (event.type !== "request.answered" || event.requestId !== this.#promptedId) progress?.tell(event);
        }
        return await watched.handle.result();
      } finally {
        progress?.end();
      }
    };

    let result: RunResult;
    try {
      result = await watch();
      while (result.status === "waiting") {
        const handle = await this.#settleOne(result);
        if (!handle) break;
        watched.handle = handle;
        result = await watch();
      }
      if (result.status === "waiting" && cancelled && !this.signals.ending.aborted) {
        await cancelled;
        result = await watch();
      }
    } catch (error) {
      // The runtime was only watching another process's run when it closed.
      if (hasCode(error, "runtime_closed")) this.signals.ending.throwIfAborted();
      throw error;
    } finally {
      for (const forget of listeners) forget();
    }
    const run = { ...result, steps: watched.steps };
    await this.#report(run, attended, progress?.shownText ?? "", Date.now() - began);
    return result.status === "running" ? (this.signals.exitCode ?? EXIT.failed) : EXIT[result.status];
  }

  /** Gives nothing where no request can be settled here and now. */
  async #settleOne({ runId, requests }: RunResult): Promise<RunHandle | undefined> {
    const { screen, view, flags } = this.#host;
    const signal = this.signals.either;
    const granted = flags.yes ? requests.find(({ kind }) => kind === "approval") : undefined;
    const request: Request | undefined = granted ?? requests[0];
    if (!request || signal.aborted) return undefined;
    if (!granted && this.keyboard) this.#promptedId = request.id;
    const answer: Answer | undefined = granted
      ? { approve: true }
      : this.keyboard && (await promptFor(screen, this.keyboard, request, signal));
    if (!answer || signal.aborted) return undefined;
    try {
      return await view.respond(runId, request.id, answer);
    } catch (error) {
      if (!hasCode(error, "request_closed") && !hasCode(error, "forbidden")) throw error;
      screen.warn(messageOf(error));
      this.#promptedId = undefined;
      // It was answered elsewhere, or it expired, while the prompt stood open.
      return hasCode(error, "request_closed") ? view.resume(runId) : undefined;
    }
  }

  async #report(run: Standing, attended: Attended, shownText: string, elapsedMs: number): Promise<void> {
    const { screen, flags } = this.#host;
    const isAnswered = run.status === "completed" || run.reason === "gave_up";
    const { steps, ...result } = run;
    if (flags.json) screen.json(result);
    else if (isAnswered && run.text && !(screen.isShared && run.text === shownText)) {
      screen.print(screen.plain(run.text).replace(/\n$/, ""));
    }
    if (!this.#showsProgress && (isAnswered || screen.isShared)) return;
    if (this.#showsProgress) {
      // The run is over either way, so a workspace that cannot be read only shortens the list.
      const changed = await changedFiles(attended.workspace, attended.snapshot).catch(() => []);
      tellFiles(screen, screen.err, attended.workspace, [...new Set([...(run.files ?? []), ...changed])]);
      tellTotals(screen, screen.err, run, elapsedMs);
    }
    tellConflicts(screen, run);
    if (run.error) screen.error(run.error.message);
    tellHowToGoOn(this.#host, screen.err, run, this.#promptedId);
  }
}
