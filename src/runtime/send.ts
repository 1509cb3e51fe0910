import { TSManusError } from "../core/errors.js";
import { checkId } from "../core/ids.js";
import { hashOf } from "../core/jobs.js";
import { isUnfinished } from "../core/state.js";
import type { SendOptions } from "./api.js";
import type { RunControl } from "./engine.js";
import type { Watched } from "./events/watch.js";
import { checkInput } from "./inputs.js";

const MAX_WAITING_MESSAGES = 100;

interface NewMessage extends SendOptions {
  readonly text: string;
  readonly by: string;
}

/** Adds a message to a run that is not finished. A repeat of one that was stored succeeds, whatever has become of the run. */
export async function sendMessage(
  engine: RunControl,
  { session, runId }: Watched,
  { text, by, idempotencyKey, messageId }: NewMessage,
): Promise<void> {
  engine.checkOpen();
  const input = checkInput(text);
  const key =
    idempotencyKey === undefined ? undefined : hashOf("send", runId, checkId("idempotencyKey", idempotencyKey));
  const claim = { runId, inputHash: hashOf(JSON.stringify(input)) };
  const journal = await engine.openJournal(session, runId);
  await journal.commit(runId, async (state) => {
    const earlier = key === undefined ? undefined : await engine.store.getClaim(key);
    if (earlier?.inputHash === claim.inputHash) return undefined;
    if (earlier)
      throw new TSManusError("idempotency_conflict", "This idempotencyKey was used with another text. Use a new key.");
    const { run, inbox } = state;
    if (run?.id !== runId || !isUnfinished(run.status))
      throw new TSManusError("run_finished", `Run ${runId} is over. Start a new run in its session instead.`);
    if (inbox.length >= MAX_WAITING_MESSAGES) {
      const message = `${MAX_WAITING_MESSAGES} messages are already waiting for the run's next step.`;
      throw new TSManusError("invalid_input", message);
    }
    engine.programs.get(run.agent)?.checkInput(input, state);
    const claims = key === undefined ? undefined : [{ key, heldBy: null, claim }];
    return {
      entries: [{ type: "message.sent", input, by, ...(messageId && { messageId }), ...(key && { key }) }],
      claims,
    };
  });
}
