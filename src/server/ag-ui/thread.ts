import type { RunSummary } from "../../core/result.js";
import { HttpError } from "../errors.js";
import { openingOf, pageOfHistory, pageOfTurns } from "../history.js";
import type { Exchange } from "../route.js";
import { contentOf, type Message } from "./messages.js";
import { Transcript } from "./transcript.js";

const MAX_TURNS = 1_000;

export interface Turn {
  readonly run: RunSummary;
  readonly transcript: Transcript;
}

/** A session's latest turns, oldest first. */
export async function readThread(exchange: Exchange, sessionId: string): Promise<Turn[]> {
  const turns: Turn[] = [];
  await pageOfHistory(await pageOfTurns(exchange.caller.view, sessionId, { limit: MAX_TURNS }), async (run) => {
    const turn = await readTurn(exchange, run);
    turns.push(turn);
    return turn.transcript.messages;
  });
  return turns.reverse();
}

/** Of a run that is under way only the input is read. The rest is left to its stream. */
export async function readTurn({ caller: { view }, http }: Exchange, run: RunSummary): Promise<Turn> {
  const { runId, messageId = `${runId}.input` } = run;
  const { input, history = [] } = await openingOf(view, run);
  const earlier = history.map(({ role, text }, at): Message => ({ id: `${runId}.history.${at}`, role, content: text }));
  const transcript = new Transcript(runId, [...earlier, { id: messageId, role: "user", content: contentOf(input) }]);
  if (run.status !== "running") {
    const { signal } = http.req.raw;
    for await (const event of (await view.open(runId)).events({ signal }))
      if ("cursor" in event) transcript.encode(event);
    // With a part of the history, a message that the server has would pass for a new one.
    if (signal.aborted) throw new HttpError("invalid_input", "The client has left.");
    transcript.close();
  }
  return { run, transcript };
}
