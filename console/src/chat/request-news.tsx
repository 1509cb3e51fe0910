import type { JSX } from "preact";
import type { Request } from "../../../src/core/requests.js";
import { useWords } from "../i18n/words.js";
import { visible } from "../text/visible.js";

/** What can be added to a request while it is open. */
function growingPartOf(request: Request): string {
  return JSON.stringify([request.messages, request.kind === "outcome" && request.late]);
}

export function hasNews(read: Request, latest: Request): boolean {
  return read !== latest && growingPartOf(read) !== growingPartOf(latest);
}

/** What has come since a card was opened. It lies over the card until it is read, and then becomes a part of it. */
export function News({ read, latest, onRead }: { read: Request; latest: Request; onRead: () => void }): JSX.Element {
  const words = useWords();
  const late = latest.kind === "outcome" && read.kind === "outcome" && !read.late && latest.late;
  const added = latest.messages.filter((text) => !read.messages.includes(text));
  // The same words may have been sent again.
  const messages = added.length > 0 || late ? added : latest.messages.slice(-1);
  return (
    <div class="news notice tone-warn" role="alert">
      <div>
        {messages.length > 0 && <strong>{words.inbox.newMessage(visible(latest.requester))}</strong>}
        {messages.map((text) => (
          <p class="plain">{visible(text)}</p>
        ))}
        {late && <strong>{`${words.call.late} · ${words.request[late.happened ? "happened" : "notHappened"]}`}</strong>}
      </div>
      <button type="button" class="button" onClick={onRead}>
        {words.inbox.read}
      </button>
    </div>
  );
}
