import { createInterface } from "node:readline";
import { hasCode } from "../../core/errors.js";
import { ChatCommands } from "../chat/commands.js";
import { Conversation } from "../conversation.js";
import { EXIT, wrongCall } from "../exit.js";
import type { Flags } from "../flags.js";
import { agentNamed, type Host, modelIdOf, withHost } from "../host.js";
import { RunPresenter } from "../run-presenter.js";
import { onAbort } from "../signals.js";
import { oneLine } from "../terminal/format.js";
import type { Screen } from "../terminal/screen.js";
import { printCommands, shownPath } from "../views/ending.js";

const LEAVE = /^\/(exit|quit)$/i;

export function chat(screen: Screen, flags: Flags): Promise<number> {
  return withHost(screen, flags, "start", async (host) => {
    const presenter = new RunPresenter(host);
    presenter.rendersMarkdown = true;
    const conversation = await Conversation.open(host, presenter);
    const { latest, agent } = conversation;
    if (agentNamed(host.agentSet, agent)?.program?.input)
      throw wrongCall(
        `The workflow "${agent}" takes an object, not messages. Give it to run as JSON, or pass another --agent.`,
      );
    if (latest?.status !== "waiting") conversation.checkIdle();
    await conversation.seedWorkspace();
    const commands = new ChatCommands(host, conversation);
    const { signals, keyboard } = presenter;
    await presenter.prepareModel();
    if (keyboard) greet(host, conversation);

    let hasFailed = false;
    /** Whether the chat can take another message after a turn that ended with this code. */
    const goesOn = (code: number): boolean => {
      hasFailed ||= code === EXIT.failed;
      if (keyboard) signals.rearm();
      return code !== EXIT.waiting && signals.exitCode === undefined && !screen.isClosed;
    };
    if (latest?.status === "waiting") {
      const code = await presenter.continue(latest, () => host.view.resume(latest.runId));
      if (!goesOn(code)) return code;
    }
    for await (const line of keyboard ? typedLines(screen, presenter) : pipedLines(signals.either)) {
      const text = line.trim();
      if (LEAVE.test(text) || signals.exitCode) break;
      if (!text) continue;
      const taken = await commands.take(text);
      hasFailed ||= taken === "failed";
      if (taken !== "message") continue;
      const code = await commands.conversation.say(presenter, text, !keyboard).catch((error: unknown) => {
        // Nothing was stored, so the next message can follow.
        if (!hasCode(error, "input_too_large")) throw error;
        screen.error(error.message);
        return EXIT.failed;
      });
      if (!goesOn(code)) return signals.exitCode ?? code;
    }
    const { sessionId, hasRuns } = commands.conversation;
    if (keyboard && hasRuns) {
      screen.note("To go on with this chat:");
      printCommands(screen, screen.err, [host.next.executing("chat", "--session", sessionId)]);
    }
    return signals.exitCode ?? (hasFailed && !keyboard ? EXIT.failed : EXIT.completed);
  });
}

function greet({ screen, agentSet }: Host, { agent, sessionId, workspace, latest }: Conversation): void {
  const model = modelIdOf(agentSet, agent) ?? "workflow";
  const lines = [
    `${agent} · session ${sessionId} · ${model}`,
    agentSet.isGeneral && `Workspace: ${shownPath(screen, workspace)}`,
    latest && `Your last message: ${oneLine(latest.title)}`,
    "/help lists the commands. Ctrl-C cancels a turn. Ctrl-D or /exit leaves.",
  ];
  screen.note(screen.paint("dim", screen.plain(lines.filter(Boolean).join("\n"))));
}

async function* typedLines(screen: Screen, { keyboard, signals }: RunPresenter): AsyncGenerator<string> {
  for (;;) {
    screen.note("");
    const line = await keyboard?.ask(screen.paint("bold", "> "), signals.either);
    if (line === undefined) return;
    yield line;
  }
}

async function* pipedLines(signal: AbortSignal): AsyncGenerator<string> {
  const reader = createInterface({ input: process.stdin, crlfDelay: Number.POSITIVE_INFINITY });
  const lines = reader[Symbol.asyncIterator]();
  onAbort(signal, () => reader.close());
  yield* lines;
}
