import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Limits } from "../../../src/core/agent.js";
import type { RunSummary } from "../../../src/core/result.js";
import { cancel, getMe, getRuns, MAX_PAGE, type NewMessage, respond, resume, start, steer } from "../api/routes.js";
import { Composer } from "../chat/composer.js";
import { LaneItems } from "../chat/items.js";
import { RequestCard } from "../chat/request-card.js";
import { count } from "../i18n/format.js";
import { useWords } from "../i18n/words.js";
import { isLive, type RunView } from "../run/view.js";
import { useCell } from "../state/cell.js";
import { changes, useAction, useLoaded } from "../state/requests.js";
import { runLink } from "../state/route.js";
import { useRun } from "../state/use-run.js";
import { EndScroller } from "../ui/end-scroller.js";
import { Problem } from "../ui/problem.js";
import { focusContent } from "../ui/text-box.js";

const EARLIER_RUNS = 5;
const MORE_STEPS = 20;
const MORE_TOKENS = 1_000_000;

/** The session up to this run. */
export function Chat({ run, view }: { run: RunSummary; view: RunView }): JSX.Element {
  const words = useWords();
  const { runId, sessionId, parentRunId } = run;
  const { value, error } = useLoaded(() => getRuns({ sessionId, limit: MAX_PAGE }), [useCell(changes)]);
  const listed = value?.runs ?? [];
  // A follow-up is on the page before it is in the list.
  const session = run.startedAt > (listed[0]?.startedAt ?? 0) ? [run, ...listed] : listed;
  const [shown, setShown] = useState(EARLIER_RUNS);
  const place = session.findIndex((one) => one.runId === runId);
  const earlier = place < 0 ? [] : session.slice(place + 1);
  // A child is steered, answered and resumed at its root.
  const latest = parentRunId ? undefined : session[0]?.runId;
  const isGoing = isLive(view.revision > 0 ? view.root.status : run.status);
  // Not from the events, which are redacted: an approver needs the exact input.
  const requests = run.requests.filter(({ id }) => !parentRunId && view.openRequests.has(id));
  // Whoever types while a question is open means to answer it. A hand-over is not put to the chat's user.
  const question = requests.find((request) => request.kind === "question" && !request.handOver);

  async function send(message: NewMessage): Promise<unknown> {
    if (question) return respond(question, { text: message.text });
    return isGoing ? steer(runId, message.text) : location.assign(runLink(await start(run.agent, sessionId, message)));
  }

  return (
    <>
      <EndScroller key={runId}>
        <Problem error={!value && error} />
        {earlier.length > shown && (
          <button type="button" class="button" onClick={() => setShown(shown + EARLIER_RUNS)}>
            {words.chat.earlier}
          </button>
        )}
        {earlier
          .slice(0, shown)
          .reverse()
          .map((one) => (
            <EarlierRun key={one.runId} runId={one.runId} />
          ))}
        <LaneItems view={view} lane={view.root} />
        {requests.map((request) => (
          <RequestCard key={request.id} request={request} />
        ))}
        {latest === runId && !isGoing && run.status === "failed" && <Resume run={run} />}
      </EndScroller>
      <footer class="dock">
        {latest === runId && (
          <Composer
            draftName={sessionId}
            placeholder={words.composer[question ? "answer" : isGoing ? "steer" : "next"]}
            workspace={isGoing ? undefined : sessionId}
            onSend={send}
            onStop={isGoing ? () => cancel(runId) : undefined}
          />
        )}
        {parentRunId && (
          <a class="button" href={runLink(parentRunId)}>
            {words.chat.parent}
          </a>
        )}
        {latest && latest !== runId && (
          <a class="button" href={runLink(latest)}>
            {words.chat.later}
          </a>
        )}
      </footer>
    </>
  );
}

function EarlierRun({ runId }: { runId: string }): JSX.Element {
  const { view, error } = useRun(runId);
  return (
    <>
      {view.revision > 0 && <LaneItems view={view} lane={view.root} />}
      <Problem error={error} />
    </>
  );
}

/** A run that stopped at a limit needs a higher one to go on, which only an admin may give. */
function Resume({ run: { runId, reason, steps, usage } }: { run: RunSummary }): JSX.Element | null {
  const words = useWords();
  const action = useAction();
  const me = useLoaded(getMe, []).value;
  const raises: Record<string, [string, Limits]> = {
    max_steps: [words.chat.moreSteps(MORE_STEPS), { maxSteps: steps + MORE_STEPS }],
    token_budget: [
      words.chat.moreTokens(count(MORE_TOKENS)),
      { tokenBudget: usage.input + usage.output + MORE_TOKENS },
    ],
  };
  const [label = words.chat.resume, limits] = raises[reason ?? ""] ?? [];
  if (limits && !me?.roles.includes("admin")) return null;
  const onClick = (): Promise<void> => action.run(() => resume(runId, limits).then(focusContent));
  return (
    <>
      <button type="button" class="button" aria-busy={action.isBusy} onClick={onClick}>
        {label}
      </button>
      <Problem error={action.error} />
    </>
  );
}
