import { Conversation } from "../conversation.js";
import { wrongCall } from "../exit.js";
import type { Flags } from "../flags.js";
import { withHost } from "../host.js";
import { RunPresenter } from "../run-presenter.js";
import type { Screen } from "../terminal/screen.js";

const MAX_GOAL_BYTES = 12_000_000;

export async function run(screen: Screen, flags: Flags, words: readonly string[]): Promise<number> {
  const goal = words.join(" ") === "-" ? await readGoal() : words.join(" ");
  if (!goal.trim()) throw wrongCall("The goal is empty. Say what the agent should do.");
  return withHost(screen, flags, "start", async (host) => {
    const presenter = new RunPresenter(host);
    const conversation = await Conversation.open(host, presenter);
    conversation.checkIdle();
    await conversation.seedWorkspace();
    await presenter.prepareModel();
    return conversation.say(presenter, goal, true);
  });
}

async function readGoal(): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_GOAL_BYTES) throw wrongCall(`The goal is over ${MAX_GOAL_BYTES} bytes. Pass data with --file.`);
  }
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks)).trim();
  } catch (cause) {
    throw wrongCall("The goal on standard input is not UTF-8 text.", cause);
  }
}
