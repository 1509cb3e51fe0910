import type { ComponentChildren, JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { ListedRequest } from "../../../src/client.js";
import { type Answer, isConfirmation, isForUser, type Request } from "../../../src/core/requests.js";
import { client } from "../api/client.js";
import { moment } from "../i18n/format.js";
import { named, useWords } from "../i18n/words.js";
import { keptCell, useCell } from "../state/cell.js";
import { useAction } from "../state/requests.js";
import { readEdits, type Typed } from "../text/field-edits.js";
import { visible } from "../text/visible.js";
import { Icon } from "../ui/icon.js";
import { Problem } from "../ui/problem.js";
import { focusContent, TextBox } from "../ui/text-box.js";
import { FieldEditor } from "./field-editor.js";
import { Requester, Subject } from "./request-subject.js";

/** `children` say where the request comes from. */
export function RequestCard({
  request,
  children,
}: {
  request: ListedRequest;
  children?: ComponentChildren;
}): JSX.Element {
  const all = useWords();
  const words = all.request;
  const { kind, origin } = request;
  const question = kind === "question" && request.handOver ? words.handOver : words.question;
  const approval = isConfirmation(request) ? words.confirmation : words.approval;
  const title = named({ approval, question, outcome: words.outcome }, kind);
  const awaited = isForUser(request) ? words.awaitsUser(visible(request.requester)) : words.awaitsApprover;
  return (
    <section class="card request" aria-label={title}>
      <header>
        <Icon name={kind === "outcome" ? "alert" : "pause"} />
        <h2>{title}</h2>
        {kind !== "question" && <span class="name">{request.tool}</span>}
        {kind === "approval" && <span class="meta">{words.expires(moment(request.expiresAt, all))}</span>}
      </header>
      {children}
      {origin && (
        <p class="meta">{origin.taskId ? `${all.plan.task(origin.taskId)} · ${origin.agent}` : origin.agent}</p>
      )}
      {!isForUser(request) && <Requester request={request} />}
      <Subject request={request} />
      {request.mayAnswer ? <Answering request={request} /> : <p class="meta">{awaited}</p>}
    </section>
  );
}

function Answering({ request }: { request: Request }): JSX.Element {
  const words = useWords().request;
  const action = useAction();
  const draft = useMemo(() => keptCell("sessionStorage", `answer:${request.id}`), [request.id]);
  const text = useCell(draft).trim();
  const [typed, setTyped] = useState<Typed>(new Map());
  const { changes, unreadable } = readEdits(request.input, typed);
  const input = Object.keys(changes).length > 0 ? changes : undefined;
  const { kind } = request;

  const give = (answer: Answer): Promise<void> =>
    action.run(async () => {
      await client.respond(request.runId, request.id, answer);
      draft.set("");
      focusContent();
    });
  const button = (label: string, answer: Answer, style = "", isReady = true): JSX.Element => (
    <button
      type="button"
      class={`button ${style}`}
      disabled={!isReady}
      aria-busy={action.isBusy}
      // The second click of a double click could land on the next request, which has moved up.
      onClick={({ detail }) => detail < 2 && give(answer)}
    >
      {label}
    </button>
  );

  return (
    <>
      {kind === "approval" && !!request.editable?.length && (
        <FieldEditor
          input={request.input}
          names={request.editable}
          typed={typed}
          unreadable={unreadable}
          onType={setTyped}
        />
      )}
      <div class="answer">
        {kind === "approval" && (
          <>
            <TextBox cell={draft} label={words.reason} />
            {button(words.deny, { approve: false, reason: text || undefined })}
            {button(
              input ? words.approveChanged : words.approve,
              { approve: true, reason: text || undefined, input },
              "primary",
              unreadable.length === 0,
            )}
          </>
        )}
        {kind === "question" && (
          <>
            <TextBox cell={draft} label={words.answer} onEnter={() => text && give({ text })} />
            {button(words.reply, { text }, "primary", text !== "")}
          </>
        )}
        {kind === "outcome" && (
          <>
            <TextBox cell={draft} label={words.result} />
            {button(words.notHappened, { happened: false })}
            {button(words.happened, { happened: true, result: text || undefined })}
          </>
        )}
      </div>
      <Problem error={action.error} />
    </>
  );
}
