import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { useWords } from "../i18n/words.js";
import { useCell } from "../state/cell.js";
import { useCurrentError } from "../state/connection.js";
import { type Destination, draftOf } from "../state/draft.js";
import { useUpload } from "../state/upload.js";
import { visible } from "../text/visible.js";
import { FilePicker } from "../ui/file-picker.js";
import { Icon } from "../ui/icon.js";
import { Problem } from "../ui/problem.js";
import { isTouchScreen, TextBox } from "../ui/text-box.js";

interface Props {
  readonly destination: Destination;
  readonly placeholder: string;
  /** Not called if the person has left the page meanwhile. */
  readonly onSent?: (runId: string) => void;
  /** Controls beside the button that attaches files, and beside the one that sends. */
  readonly children?: ComponentChildren;
  readonly actions?: ComponentChildren;
}

export function Composer({ destination, placeholder, onSent, children, actions }: Props): JSX.Element {
  const { composer: words, conversation } = useWords();
  const draft = draftOf(destination.sessionId);
  const text = useCell(draft.text);
  const files = useCell(draft.files);
  const { isBusy, error } = useCell(draft.sending);
  const field = useRef<HTMLTextAreaElement>(null);
  const upload = useUpload();

  useEffect(() => {
    // Only where the focus is not in use, so that the keyboard can walk the side list and the tabs.
    const isFree = !document.activeElement?.matches(":focus-visible");
    if (isFree && !isTouchScreen) field.current?.focus();
  }, []);

  /** Takes the files of a paste or a drop. A copied table comes as both text and a picture, and means the text. */
  function receive(event: Event, data: DataTransfer | null): void {
    if (!data?.files.length || data.types.includes("text/rtf")) return;
    event.preventDefault();
    draft.attach([...data.files]);
  }

  async function send(): Promise<void> {
    field.current?.focus();
    const runId = await draft.send(destination, upload);
    if (runId && field.current) onSent?.(runId);
  }

  return (
    <form
      class="composer"
      onSubmit={(event) => {
        event.preventDefault();
        void send();
      }}
      onPaste={(event) => receive(event, event.clipboardData)}
      onDragOver={(event) => event.dataTransfer?.types.includes("Files") && event.preventDefault()}
      onDrop={(event) => receive(event, event.dataTransfer)}
    >
      <Problem error={useCurrentError(error)} />
      {!isBusy && draft.isInDoubt(destination) && <p class="meta doubt">{conversation.inDoubt}</p>}
      <div class="chips">
        {files.map((file) => (
          <button
            key={file.name}
            type="button"
            class="chip"
            aria-label={words.remove(file.name)}
            disabled={isBusy}
            onClick={() => draft.remove(file)}
          >
            {visible(file.name)}
            <Icon name="close" />
          </button>
        ))}
      </div>
      <TextBox cell={draft.text} field={field} label={words.label} placeholder={placeholder} onEnter={send} />
      <div class="controls">
        <FilePicker class="button bare" label={words.attach} onPick={(picked) => draft.attach(picked)}>
          <Icon name="attach" />
        </FilePicker>
        {children}
        <span class="meta keys">{!isTouchScreen && words.keys}</span>
        {actions}
        <button type="submit" class="button primary" aria-label={words.send} disabled={!text.trim()}>
          <Icon name={isBusy ? "spinner" : "up"} />
        </button>
      </div>
    </form>
  );
}
