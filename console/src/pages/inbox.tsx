import type { JSX } from "preact";
import type { Request } from "../../../src/core/requests.js";
import { getRun } from "../api/routes.js";
import { RequestCard } from "../chat/request-card.js";
import { moment } from "../i18n/format.js";
import { useWords } from "../i18n/words.js";
import { type Loaded, useLoaded } from "../state/requests.js";
import { runLink } from "../state/route.js";
import { titleOf } from "../text/attachments.js";
import { Problem } from "../ui/problem.js";

const MAX_SHOWN = 50;

export function Inbox({ inbox: { value, error } }: { inbox: Loaded<{ requests: Request[] }> }): JSX.Element {
  const words = useWords();
  const requests = value?.requests ?? [];
  return (
    <>
      <header class="bar">
        <h1>{words.nav.inbox}</h1>
      </header>
      <div class="scroller" tabIndex={-1}>
        <div class="column">
          <Problem error={error} />
          {value && (
            <p class={requests.length > 0 ? "meta" : "empty"}>{words.request[requests.length > 0 ? "hint" : "none"]}</p>
          )}
          {requests.slice(0, MAX_SHOWN).map((request) => (
            <RequestCard key={request.id} request={request}>
              <Origin request={request} />
            </RequestCard>
          ))}
          {requests.length > MAX_SHOWN && <p class="meta">{words.request.more(requests.length - MAX_SHOWN)}</p>}
        </div>
      </div>
    </>
  );
}

/** An approver may answer for a run that they cannot open. Then there is only its id. */
function Origin({ request: { runId, openedAt } }: { request: Request }): JSX.Element {
  const words = useWords();
  const run = useLoaded(() => getRun(runId), [runId]).value;
  return (
    <p class="meta">
      {run ? <a href={runLink(runId)}>{titleOf(run)}</a> : runId}
      {["", run?.user, moment(openedAt, words)].filter((fact) => fact !== undefined).join(" · ")}
    </p>
  );
}
