import type { ComponentChildren, JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { randomKey } from "../../../src/client.js";
import { useWords } from "../i18n/words.js";
import { keptCell, useCell } from "../state/cell.js";
import { useAction } from "../state/requests.js";
import { useUpload } from "../state/upload.js";
import { FilePicker } from "../ui/file-picker.js";
import { Icon } from "../ui/icon.js";
import { Problem } from "../ui/problem.js";
import { isTouchScreen, TextBox } from "../ui/text-box.js";

export interface NewMessage {
  readonly text: string;
  /** The names of files that are already uploaded. */
  readonly files: readonly string[];
  /** The same each time that this message is tried, so that it counts once. */
  readonly idempotencyKey: string;
}

interface Props {
  /** Unsent text is kept under this name. */
  readonly draftName: string;
  readonly placeholder: string;
  /** The session that attached files go to. Without it, none can be attached. */
  readonly workspace?: string;
  readonly onSend: (message: NewMessage) => Promise<unknown>;
  readonly onStop?: () => Promise<unknown>;
  readonly children?: ComponentChildren;
}

export function Composer({ draftName, placeholder, workspace, onSend, onStop, children }: Props): JSX.Element {
  const words = useWords().composer;
  const draft = useMemo(() => keptCell("sessionStorage", `draft:${draftName}`), [draftName]);
  const text = useCell(draft);
  const [attached, setAttached] = useState<readonly File[]>([]);
  const files = workspace ? attached : [];
  const idempotencyKey = useMemo(randomKey, [text, attached, workspace]);
  const field = useRef<HTMLTextAreaElement>(null);
  const upload = useUpload();
  const sending = useAction();
  const stopping = useAction();

  useEffect(() => {
    // Only where the focus is not in use, so that the keyboard can walk the run list and the tabs.
    const isFree = !document.activeElement?.matches(":focus-visible");
    if (isFree && !isTouchScreen) field.current?.focus();
  }, []);

  function attach(added: readonly File[]): void {
    setAttached([...files.filter((file) => !added.some(({ name }) => name === file.name)), ...added]);
  }

  /** Takes the files of a paste or a drop. A copied table comes as both text and a picture, and means the text. */
  function receive(event: Event, data: DataTransfer | null): void {
    if (!workspace || !data?.files.length || data.types.includes("text/rtf")) return;
    event.preventDefault();
    attach([...data.files]);
  }

  function send(): void {
    if (!text.trim()) return;
    void sending.run(async () => {
      if (workspace) await upload(workspace, files);
      await onSend({ text: text.trim(), files: files.map(({ name }) => name), idempotencyKey });
      // Keep what was typed while it was being sent.
      if (draft.value.startsWith(text)) draft.set(draft.value.slice(text.length));
      setAttached([]);
    });
    field.current?.focus();
  }

  return (
    <form
      class="composer"
      onSubmit={(event) => {
        event.preventDefault();
        send();
      }}
      onPaste={(event) => receive(event, event.clipboardData)}
      onDragOver={(event) => workspace && event.dataTransfer?.types.includes("Files") && event.preventDefault()}
      onDrop={(event) => receive(event, event.dataTransfer)}
    >
      <Problem error={sending.error ?? stopping.error} />
      <div class="chips">
        {files.map((file) => (
          <button
            key={file.name}
            type="button"
            class="chip"
            aria-label={words.remove(file.name)}
            onClick={() => setAttached(files.filter((other) => other !== file))}
          >
            {file.name}
            <Icon name="close" />
          </button>
        ))}
      </div>
      <TextBox cell={draft} field={field} label={words.label} placeholder={placeholder} onEnter={send} />
      <div class="controls">
        {workspace && (
          <FilePicker class="button bare" label={words.attach} onPick={attach}>
            <Icon name="attach" />
          </FilePicker>
        )}
        {children}
        <span class="meta keys">{!isTouchScreen && words.keys}</span>
        {onStop && (
          <button type="button" class="button" aria-busy={stopping.isBusy} onClick={() => stopping.run(onStop)}>
            <Icon name="stop" />
            {words.stop}
          </button>
        )}
        <button type="submit" class="button primary" aria-label={words.send} disabled={!text.trim()}>
          <Icon name={sending.isBusy ? "spinner" : "up"} />
        </button>
      </div>
    </form>
  );
}
