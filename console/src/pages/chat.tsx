import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Limits } from "../../../src/core/agent.js";
import type { RunSummary } from "../../../src/core/result.js";
import { client, MAX_PAGE } from "../api/client.js";
import { Composer, type NewMessage } from "../chat/composer.js";
import { LaneItems } from "../chat/items.js";
import { RequestCard } from "../chat/request-card.js";
import { VoidedApprovals } from "../chat/voided-approvals.js";
import { count } from "../i18n/format.js";
import { useWords } from "../i18n/words.js";
import { turnsBefore } from "../run/conversation.js";
import { isLive, type RunView } from "../run/view.js";
import { useCell } from "../state/cell.js";
import { changes, useAction, useLoaded, usePolled } from "../state/requests.js";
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
  const { value, error } = useLoaded(() => client.runs({ sessionId, limit: MAX_PAGE }), [useCell(changes)]);
  const listed = value ?? [];
  // A follow-up is on the page before it is in the list.
  const session = run.startedAt > (listed[0]?.startedAt ?? 0) ? [run, ...listed] : listed;
  const [shown, setShown] = useState(EARLIER_RUNS);
  const earlier = turnsBefore(runId, session);
  // A child is steered, answered and resumed at its root.
  const latest = parentRunId ? undefined : session[0]?.runId;
  const isGoing = isLive(view.revision > 0 ? view.root.status : run.status);
  // Not from the events, which are redacted, and do not say who may answer.
  const open = usePolled(
    async () =>
      parentRunId || view.openRequests.size === 0 ? [] : client.requests({ all: true, sessionId, requester: run.user }),
    [runId, view.openRequests.size],
  );
  const requests = open.value?.filter(({ id }) => view.openRequests.has(id)) ?? [];
  // Whoever types while a question is open means to answer it. A hand-over is not put to the chat's user.
  const question = requests.find((request) => request.kind === "question" && !request.handOver);

  async function send({ text, files, idempotencyKey }: NewMessage): Promise<unknown> {
    if (question) return client.respond(question.runId, question.id, { text });
    if (isGoing) return (await client.open(runId)).send(text, { idempotencyKey });
    const next = await client.start(run.via ?? run.agent, text, { sessionId, files, idempotencyKey });
    return location.assign(runLink(next.id));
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
            <EarlierRun key={one.runId} run={one} />
          ))}
        <LaneItems view={view} lane={view.root} />
        <VoidedApprovals run={run} />
        <Problem error={requests.length === 0 && open.error} />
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
            onStop={isGoing ? async () => (await client.open(runId)).cancel() : undefined}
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

function EarlierRun({ run }: { run: RunSummary }): JSX.Element {
  const { view, error } = useRun(run.runId);
  return (
    <>
      {view.revision > 0 && <LaneItems view={view} lane={view.root} />}
      <VoidedApprovals run={run} />
      <Problem error={error} />
    </>
  );
}

/** A run that stopped at a limit needs a higher one to go on, which only an admin may give. */
function Resume({ run: { runId, reason, steps, usage } }: { run: RunSummary }): JSX.Element | null {
  const words = useWords();
  const action = useAction();
  const me = useLoaded(client.me, []).value;
  const raises: Record<string, [string, Limits]> = {
    max_steps: [words.chat.moreSteps(MORE_STEPS), { maxSteps: steps + MORE_STEPS }],
    token_budget: [
      words.chat.moreTokens(count(MORE_TOKENS)),
      { tokenBudget: usage.input + usage.output + MORE_TOKENS },
    ],
  };
  const [label = words.chat.resume, limits] = raises[reason ?? ""] ?? [];
  if (limits && !me?.roles.includes("admin")) return null;
  const onClick = (): Promise<void> => action.run(() => client.resume(runId, { limits }).then(focusContent));
  return (
    <>
      <button type="button" class="button" aria-busy={action.isBusy} onClick={onClick}>
        {label}
      </button>
      <Problem error={action.error} />
    </>
  );
}
