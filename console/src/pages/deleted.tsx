import type { JSX } from "preact";
import { useWords } from "../i18n/words.js";
import { draftOf } from "../state/draft.js";
import { Code } from "../ui/code.js";
import { Problem } from "../ui/problem.js";

/** Takes the place of a conversation that was deleted while it was open here. What was typed can still be copied. */
export function Deleted({ sessionId }: { sessionId: string }): JSX.Element {
  const words = useWords().conversation;
  const unsent = draftOf(sessionId).text.value;
  return (
    <div class="scroller start" tabIndex={-1}>
      <div class="column">
        <Problem error={words.deleted} />
        {unsent && <p class="meta">{words.unsent}</p>}
        {unsent && <Code text={unsent} />}
      </div>
    </div>
  );
}
