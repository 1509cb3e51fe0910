import type { JSX } from "preact";
import { gistOfRequest } from "../chat/request-subject.js";
import { closingText, joined } from "../i18n/describe.js";
import { useWords } from "../i18n/words.js";
import { useCell } from "../state/cell.js";
import { dismiss, missed } from "../state/missed.js";
import { visible } from "../text/visible.js";
import { Icon } from "../ui/icon.js";

/** They lie over the page, so that nothing moves when one comes. */
export function MissedRequests(): JSX.Element {
  const words = useWords();
  return (
    <div class="missed">
      {useCell(missed).map(
        ({ request, kind, status }) =>
          status && (
            <div key={request.id} class={kind === "late" ? "notice tone-bad" : "notice tone-warn"} role="alert">
              <Icon name="alert" />
              <div>
                <strong>{words.inbox[kind]}</strong>
                <p>{status.status === "open" ? words.inbox.arrived : closingText(status, words)}</p>
                <p class="gist">{joined(visible(request.requester), gistOfRequest(request))}</p>
              </div>
              <button type="button" class="button" onClick={() => dismiss(request)}>
                {words.inbox.dismiss}
              </button>
            </div>
          ),
      )}
    </div>
  );
}
