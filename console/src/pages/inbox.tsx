import type { JSX } from "preact";
import type { ListedRequest, Request } from "../../../src/client.js";
import { client } from "../api/client.js";
import { RequestCard } from "../chat/request-card.js";
import { moment } from "../i18n/format.js";
import { useWords } from "../i18n/words.js";
import { type Loaded, useLoaded } from "../state/requests.js";
import { runLink } from "../state/route.js";
import { titleOf } from "../text/attachments.js";
import { Problem } from "../ui/problem.js";

const MAX_SHOWN = 50;

interface Props {
  readonly inbox: Loaded<ListedRequest[]>;
  /** From a notice's link. No other request is then shown, so that none is answered in its place. */
  readonly requestId?: string;
}

export function Inbox({ inbox: { value, error }, requestId }: Props): JSX.Element {
  const words = useWords();
  const requests = value?.filter(({ id }) => requestId === undefined || id === requestId) ?? [];
  return (
    <>
      <header class="bar">
        <h1>{words.nav.inbox}</h1>
      </header>
      <div class="scroller" tabIndex={-1}>
        <div class="column">
          <Problem error={error} />
          {value && requests.length === 0 && <p class="empty">{words.request[requestId ? "closed" : "none"]}</p>}
          {requests.length > 0 && !requestId && <p class="meta">{words.request.hint}</p>}
          {requests.slice(0, MAX_SHOWN).map((request) => (
            <RequestCard key={request.id} request={request}>
              <Origin request={request} />
            </RequestCard>
          ))}
          {requests.length > MAX_SHOWN && <p class="meta">{words.request.more(requests.length - MAX_SHOWN)}</p>}
          {requestId && (
            <a class="button" href="#/inbox">
              {words.request.all}
            </a>
          )}
        </div>
      </div>
    </>
  );
}

/** An approver may answer for a run that they cannot open. Then there is only its id. */
function Origin({ request: { runId, openedAt } }: { request: Request }): JSX.Element {
  const words = useWords();
  const run = useLoaded(() => client.get(runId), [runId]).value;
  return (
    <p class="meta">
      {run ? <a href={runLink(runId)}>{titleOf(run)}</a> : runId}
      {["", run?.user, moment(openedAt, words)].filter((fact) => fact !== undefined).join(" · ")}
    </p>
  );
}
