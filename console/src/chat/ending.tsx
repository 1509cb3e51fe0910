import type { JSX } from "preact";
import type { RunFinished } from "../../../src/core/entries.js";
import { isFault } from "../../../src/core/faults.js";
import type { Source } from "../../../src/core/sources.js";
import { named, useWords } from "../i18n/words.js";
import { useMe } from "../state/user.js";
import { Code } from "../ui/code.js";
import { Disclosure } from "../ui/disclosure.js";
import { Icon } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { HandedFiles } from "../ui/workspace-file.js";

/** With these reasons the message is the agent's own account. With the other plain ones it tells a developer what to set. */
const ACCOUNTS: readonly string[] = ["gave_up", "task_failed", "goal_not_met"];
const LIMITS: readonly string[] = ["max_steps", "token_budget"];

function lineOf({ id, tool, callId, document, page, heading }: Source): string {
  const place = document === undefined ? [tool, callId] : [page ? `${document}#page=${page}` : document, heading];
  return [id, ...place].filter(Boolean).join(" · ");
}

export function Ending({ entry, repeatsReply }: { entry: RunFinished; repeatsReply: boolean }): JSX.Element {
  const words = useWords();
  const isAdmin = useMe().roles.includes("admin");
  const { status, text, output, degraded, files = [], reason = "", by, sources = [], forgedSources = [] } = entry;
  return (
    <>
      {output === undefined ? (
        text && !repeatsReply && <Markdown text={text} />
      ) : (
        <section aria-label={words.chat.output}>
          <p class="label">{words.chat.output}</p>
          <Code text={JSON.stringify(output, null, 2)} language="json" />
        </section>
      )}
      {degraded && (
        <div class="notice tone-warn">
          <Icon name="alert" />
          <div>
            <strong>{`${words.degraded.title} · ${named(words.degraded.notices, degraded.by)}`}</strong>
            {isAdmin && <p class="plain">{degraded.reason}</p>}
          </div>
        </div>
      )}
      {files.length > 0 && <HandedFiles paths={files} text={text} />}
      {sources.length > 0 && (
        <Disclosure class="aside" summary={words.chat.sources}>
          <p class="plain">{sources.map(lineOf).join("\n")}</p>
        </Disclosure>
      )}
      {forgedSources.length > 0 && <p class="notice tone-warn">{words.chat.forged(forgedSources.join(", "))}</p>}
      {status === "failed" && (
        <div class="notice tone-bad">
          <Icon name="failed" />
          <div>
            <strong>{`${words.states.failed} · ${named(words.reasons, reason)}`}</strong>
            <Cause entry={entry} />
          </div>
        </div>
      )}
      {status === "cancelled" && (
        <p class="notice tone-quiet">
          <Icon name="banned" />
          {by ? words.chat.cancelledBy(by) : words.states.cancelled}
        </p>
      )}
    </>
  );
}

function Cause({ entry: { reason, error } }: { entry: RunFinished }): JSX.Element {
  const words = useWords().errors;
  const isAdmin = useMe().roles.includes("admin");
  const message = <p class="plain">{error?.message}</p>;
  if (isFault(reason)) return isAdmin ? message : <p>{words.askAdmin}</p>;
  if (ACCOUNTS.includes(reason ?? "")) return message;
  return (
    <>
      {!isAdmin && LIMITS.includes(reason ?? "") && <p>{words.raise}</p>}
      <Disclosure class="aside" summary={words.details}>
        {message}
      </Disclosure>
    </>
  );
}
