import { createInterface } from "node:readline";
import { hasCode } from "../../core/errors.js";
import { Conversation } from "../conversation.js";
import { EXIT, wrongCall } from "../exit.js";
import type { Flags } from "../flags.js";
import { agentNamed, type Host, modelIdOf, withHost } from "../host.js";
import { RunPresenter } from "../run-presenter.js";
import { onAbort } from "../signals.js";
import type { Screen } from "../terminal/screen.js";
import { printCommands } from "../views/ending.js";

const LEAVE = /^\/(exit|quit)$/i;

export function chat(screen: Screen, flags: Flags): Promise<number> {
  return withHost(screen, flags, "start", async (host) => {
    const conversation = await Conversation.open(host);
    const { latest, sessionId, agent } = conversation;
    if (agentNamed(host.agentSet, agent)?.program?.input)
      throw wrongCall(
        `The workflow "${agent}" takes an object, not messages. Give it to run as JSON, or pass another --agent.`,
      );
    if (latest?.status !== "waiting") conversation.checkIdle();
    await conversation.seedWorkspace();
    const presenter = new RunPresenter(host);
    const { signals, keyboard } = presenter;
    await presenter.prepareModel();
    if (keyboard) greet(host, conversation);

    let hasFailed = false;
    let hasSpoken = latest !== undefined;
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
      hasSpoken = true;
      const code = await conversation.say(presenter, text, !keyboard).catch((error: unknown) => {
        // Nothing was stored, so the next message can follow.
        if (!hasCode(error, "input_too_large")) throw error;
        screen.error(error.message);
        return EXIT.failed;
      });
      if (!goesOn(code)) return signals.exitCode ?? code;
    }
    if (keyboard && hasSpoken) {
      screen.note("To go on with this chat:");
      printCommands(screen, screen.err, [host.next.executing("chat", "--session", sessionId)]);
    }
    return signals.exitCode ?? (hasFailed && !keyboard ? EXIT.failed : EXIT.completed);
  });
}

function greet({ screen, agentSet }: Host, { agent, sessionId }: Conversation): void {
  const model = modelIdOf(agentSet, agent) ?? "workflow";
  const greeting = `${agent} · session ${sessionId} · ${model}\nCtrl-C cancels a turn. Ctrl-D or /exit leaves.`;
  screen.note(screen.paint("dim", screen.plain(greeting)));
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
