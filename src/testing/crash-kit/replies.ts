import type { Handler, ModelCall } from "../../core/extension.js";
import type { ModelReply } from "../../core/model.js";
import { sha256 } from "../../core/text.js";
import type { FaultSchedule } from "./faults.js";

/**
 * A reply that a fault lost is asked for again. This gives the same one, without the model, so that a scripted
 * list stays in step however often the run is interrupted.
 */
export class Replies {
  readonly #faults: FaultSchedule;
  readonly #byRequest = new Map<string, { readonly reply: ModelReply; readonly faultsBefore: number }>();

  constructor(faults: FaultSchedule) {
    this.#faults = faults;
  }

  async ask(call: ModelCall, model: Handler<ModelCall, ModelReply>): Promise<ModelReply> {
    const request = sha256(JSON.stringify([call.run.runId, call.step, call.model.id, call.messages]));
    const faultsBefore = this.#faults.history.length;
    const earlier = this.#byRequest.get(request);
    const isLost = earlier !== undefined && earlier.faultsBefore < faultsBefore;
    const reply = isLost ? earlier.reply : await model(call);
    this.#byRequest.set(request, { reply, faultsBefore });
    if (isLost) {
      call.onDelta("reasoning", reply.message.reasoning ?? "");
      call.onDelta("text", reply.message.text);
    }
    return reply;
  }
}
