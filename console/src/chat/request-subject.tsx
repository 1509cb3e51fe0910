import type { JSX } from "preact";
import { isRecord } from "../../../src/core/json.js";
import type { HistoryMessage } from "../../../src/core/messages.js";
import type { Request } from "../../../src/core/requests.js";
import { useWords } from "../i18n/words.js";
import { visible } from "../text/visible.js";
import { Code } from "../ui/code.js";
import { Disclosure } from "../ui/disclosure.js";
import { Markdown } from "../ui/markdown.js";
import { CallInput } from "./call-input.js";

/** Who asks, and what they have written. */
export function Requester({ request: { requester, messages } }: { request: Request }): JSX.Element {
  const words = useWords().request;
  return (
    <div>
      <p class="label">{words.requester(visible(requester))}</p>
      {messages.map((text) => (
        <p class="said">{visible(text)}</p>
      ))}
    </div>
  );
}

function Conversation({ messages }: { messages: readonly HistoryMessage[] }): JSX.Element {
  const words = useWords();
  return (
    <Disclosure class="aside" summary={words.request.conversation} isOpen>
      {messages.map(({ role, text }) => (
        <p class="plain">
          <strong>{words.timeline.roles[role]}</strong> {visible(text)}
        </p>
      ))}
    </Disclosure>
  );
}

/** What is to be decided. */
export function Subject({ request }: { request: Request }): JSX.Element {
  const words = useWords();
  if (request.kind === "question" && request.handOver && isRecord(request.input)) {
    return (
      <>
        {request.conversation && <Conversation messages={request.conversation} />}
        <div>
          <p class="label">{words.request.handOverHint}</p>
          <p class="plain">{String(request.input.request)}</p>
        </div>
      </>
    );
  }
  if (request.kind === "question") return <Markdown text={request.question} />;
  return (
    <>
      {request.summary && <strong class="plain">{visible(request.summary)}</strong>}
      {request.reason && <p>{request.reason}</p>}
      <CallInput tool={request.tool} input={request.input} isWhole />
      {request.kind === "outcome" && (
        <div>
          <p class="label">{words.request.outcomeHint}</p>
          <Code text={request.idempotencyKey} />
        </div>
      )}
      {request.kind === "outcome" && request.late && (
        <div>
          <p class="label">{`${words.call.late} · ${words.request[request.late.happened ? "happened" : "notHappened"]}`}</p>
          <Code text={request.late.output} />
        </div>
      )}
    </>
  );
}
