import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { isRecord } from "../../../src/core/json.js";
import { type Answer, isConfirmation, type Request } from "../../../src/core/requests.js";
import { respond } from "../api/routes.js";
import { moment } from "../i18n/format.js";
import { named, useWords } from "../i18n/words.js";
import { keptCell, useCell } from "../state/cell.js";
import { useAction } from "../state/requests.js";
import { Code } from "../ui/code.js";
import { Icon } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { Problem } from "../ui/problem.js";
import { focusContent, TextBox } from "../ui/text-box.js";
import { CallInput } from "./call-input.js";

/** `children` say where the request comes from. */
export function RequestCard({ request, children }: { request: Request; children?: ComponentChildren }): JSX.Element {
  const all = useWords();
  const words = all.request;
  const action = useAction();
  const draft = useMemo(() => keptCell("sessionStorage", `answer:${request.id}`), [request.id]);
  const text = useCell(draft).trim();
  const { kind, origin } = request;
  const question = kind === "question" && request.handOver ? words.handOver : words.question;
  const approval = isConfirmation(request) ? words.confirmation : words.approval;
  const title = named({ approval, question, outcome: words.outcome }, kind);

  const give = (answer: Answer): Promise<void> =>
    action.run(async () => {
      await respond(request, answer);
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
      <Subject request={request} />
      <div class="answer">
        {kind === "approval" && (
          <>
            <TextBox cell={draft} label={words.reason} />
            {button(words.deny, { approve: false, reason: text || undefined })}
            {button(words.approve, { approve: true, reason: text || undefined }, "primary")}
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
    </section>
  );
}

function Subject({ request }: { request: Request }): JSX.Element {
  const words = useWords();
  if (request.kind === "question" && request.handOver && isRecord(request.input)) {
    return (
      <div>
        <p class="label">{words.request.handOverHint}</p>
        <p class="plain">{String(request.input.request)}</p>
      </div>
    );
  }
  if (request.kind === "question") return <Markdown text={request.question} />;
  return (
    <>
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
