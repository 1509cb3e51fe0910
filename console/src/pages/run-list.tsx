import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { RunFilter } from "../../../src/runtime/api.js";
import { client, MAX_PAGE } from "../api/client.js";
import { moment } from "../i18n/format.js";
import { useWords } from "../i18n/words.js";
import { runState } from "../run/shown-state.js";
import { usePolled } from "../state/requests.js";
import { runLink } from "../state/route.js";
import { titleOf } from "../text/attachments.js";
import { Problem } from "../ui/problem.js";
import { State } from "../ui/state.js";

const PAGE = 50;
const TYPING_MS = 200;
const STATUSES = ["running", "waiting", "completed", "failed", "cancelled"] as const;

export function RunList({ current }: { current: string | undefined }): JSX.Element {
  const words = useWords();
  const [typed, setTyped] = useState("");
  const [query, setQuery] = useState({ search: "", status: "", limit: PAGE });
  const { value, error } = usePolled(async () => {
    // One more than is shown tells whether there are more.
    const runs = await client.runs({ ...query, limit: query.limit + 1 } as RunFilter);
    return { runs: runs.slice(0, query.limit), hasMore: runs.length > query.limit };
  }, [query]);

  useEffect(() => {
    const search = typed.trim();
    const timer = setTimeout(
      () => setQuery((q) => (q.search === search ? q : { ...q, search, limit: PAGE })),
      TYPING_MS,
    );
    return () => clearTimeout(timer);
  }, [typed]);

  return (
    <>
      <div class="filters">
        <input
          type="search"
          aria-label={words.nav.search}
          placeholder={words.nav.search}
          maxLength={200}
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        <select
          aria-label={words.nav.filter}
          value={query.status}
          onChange={(event) => setQuery({ ...query, status: event.currentTarget.value, limit: PAGE })}
        >
          <option value="">{words.nav.all}</option>
          {STATUSES.map((status) => (
            <option value={status}>{words.states[status]}</option>
          ))}
        </select>
      </div>
      <div class="runs">
        <Problem error={error} />
        <ul aria-label={words.nav.runs}>
          {value?.runs.map((run) => (
            <li key={run.runId}>
              <a
                class="entry"
                href={runLink(run.runId)}
                aria-current={run.runId === current && "page"}
                title={titleOf(run)}
              >
                <State state={run.degraded && run.status === "completed" ? "degraded" : runState(run)} iconOnly />
                <span>
                  <span class="title">{titleOf(run)}</span>
                  <span class="meta">{`${run.agent} · ${moment(run.startedAt, words)}`}</span>
                </span>
              </a>
            </li>
          ))}
        </ul>
        {value?.runs.length === 0 && (
          <p class="meta">{query.search || query.status ? words.nav.noMatch : words.nav.none}</p>
        )}
        {value?.hasMore && query.limit < MAX_PAGE && (
          <button type="button" class="button bare" onClick={() => setQuery({ ...query, limit: query.limit + PAGE })}>
            {words.nav.more}
          </button>
        )}
        {value?.hasMore && query.limit >= MAX_PAGE && <p class="meta">{words.nav.narrow}</p>}
      </div>
    </>
  );
}
