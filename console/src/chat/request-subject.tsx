import type { JSX } from "preact";
import { isRecord } from "../../../src/core/json.js";
import type { HistoryMessage } from "../../../src/core/messages.js";
import type { Request } from "../../../src/core/requests.js";
import { joined } from "../i18n/describe.js";
import { moment } from "../i18n/format.js";
import { useWords } from "../i18n/words.js";
import { runLink } from "../state/route.js";
import { useMe } from "../state/user.js";
import { titleOf } from "../text/attachments.js";
import { visible } from "../text/visible.js";
import { Code } from "../ui/code.js";
import { Disclosure } from "../ui/disclosure.js";
import { Markdown } from "../ui/markdown.js";
import { CallInput, gistOf } from "./call-input.js";

/** One line that tells a request from others. */
export function gistOfRequest(request: Request): string {
  const { summary, tool, input, messages } = request;
  if (request.kind === "question") return visible(request.handOver ? (messages.at(-1) ?? "") : request.question);
  return summary ? visible(summary) : joined(tool, gistOf(tool, input));
}

/** When it was asked, and where. An approver may answer for a run that they cannot open. */
export function Origin({ request: { runId, requester, messages, openedAt } }: { request: Request }): JSX.Element {
  const words = useWords();
  const { user, roles } = useMe();
  const title = titleOf({ title: messages[0] || words.chat.openRun });
  return (
    <p class="meta origin">
      <span>{words.inbox.asked(moment(openedAt, words))}</span>
      {(user === requester || roles.includes("admin")) && <a href={runLink(runId)}>{title}</a>}
    </p>
  );
}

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
