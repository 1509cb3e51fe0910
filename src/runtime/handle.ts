import { TSManusError } from "../core/errors.js";
import type { RunEvent } from "../core/events.js";
import { checkOptions, is } from "../core/options.js";
import type { Request } from "../core/requests.js";
import type { RunResult } from "../core/result.js";
import { type Caller, mayAnswer, seesWholeTenant, speaksFor } from "./access.js";
import type { RunHandle, SendOptions } from "./api.js";
import { cancelRun } from "./cancel.js";
import { refuseChild } from "./children/ancestors.js";
import { Concealer } from "./conceal.js";
import type { Engine } from "./engine.js";
import { EventStream } from "./events/stream.js";
import { Watch, type Watched } from "./events/watch.js";
import { sendMessage } from "./send.js";

const SIGNAL = is.such("an AbortSignal", (value) => typeof Object(value).addEventListener === "function");
/** `after` may come from a client, and is refused as `invalid_input` where it is read. */
const EVENTS = is.lazy(() => is.options({ after: is.unchecked, signal: SIGNAL }));
const SEND = is.lazy(() => is.options<SendOptions>({ idempotencyKey: is.text, messageId: is.internal }));
const RESULT = is.lazy(() => is.options({ signal: SIGNAL }));

/** `user` is whose run it is. Someone who only answered one of its requests sees how it ends, and not its history. */
export function createHandle(engine: Engine, caller: Caller, user: string, watched: Watched): RunHandle {
  const watch = new Watch(engine, watched);
  const isOwner = speaksFor(caller, user);
  const seesAll = isOwner || seesWholeTenant(caller);
  const by = caller.identity.user;
  return {
    id: watched.runId,
    sessionId: watched.session.sessionId,
    events(options = {}): AsyncIterable<RunEvent> {
      checkOptions("events", options, EVENTS);
      const events = new EventStream(watch, options.after, options.signal, Concealer.for(caller, watched.traceId));
      return seesAll ? events : endingsOnly(events);
    },
    async result(options = {}): Promise<RunResult> {
      checkOptions("result", options, RESULT);
      const result = presentResult(engine, caller, await watch.result(options.signal), watched.traceId);
      return seesAll ? result : { ...result, requests: await answerable(engine, caller, user, result.requests) };
    },
    async send(text: string, options = {}): Promise<void> {
      checkOptions("send", options, SEND, "invalid_input");
      if (!isOwner) throw new TSManusError("forbidden", "Only the user whose run it is may send to it.");
      refuseChild(watched);
      await sendMessage(engine, watched, { text, by, ...options });
    },
    async cancel(): Promise<void> {
      if (!seesAll) throw new TSManusError("forbidden", "Only the user whose run it is, or an admin, may cancel it.");
      refuseChild(watched);
      if (!engine.leases.get(watched.runId)) engine.checkOpen();
      await cancelRun(engine, watched.session, watched.runId, by);
    },
  };
}

/** As the caller may read it. */
export function presentResult<Result extends RunResult>(
  engine: Pick<Engine, "events">,
  caller: Caller,
  result: Result,
  traceId: string,
): Result {
  const { redactor } = engine.events;
  const redacted = { ...redactor.fields(result), requests: result.requests.map((each) => redactor.request(each)) };
  return Concealer.for(caller, traceId)?.result(redacted) ?? redacted;
}

async function answerable(
  engine: Pick<Engine, "policy">,
  caller: Caller,
  user: string,
  requests: readonly Request[],
): Promise<Request[]> {
  const run = { tenant: caller.identity.tenant, user };
  const verdicts = await Promise.all(requests.map((request) => mayAnswer(caller, engine.policy, run, request)));
  return requests.filter((_, index) => verdicts[index]);
}

async function* endingsOnly(events: AsyncIterable<RunEvent>): AsyncGenerator<RunEvent> {
  for await (const event of events) if (event.type === "run.waiting" || event.type === "run.finished") yield event;
}
