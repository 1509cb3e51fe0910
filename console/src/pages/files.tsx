import type { JSX } from "preact";
import type { SessionFile } from "../../../src/client.js";
import { client } from "../api/client.js";
import { fileSize, moment } from "../i18n/format.js";
import { useWords } from "../i18n/words.js";
import { useAction, useLoaded, usePolled } from "../state/requests.js";
import { useUpload } from "../state/upload.js";
import { imageTypeOf } from "../text/links.js";
import { visible } from "../text/visible.js";
import { Code } from "../ui/code.js";
import { Disclosure } from "../ui/disclosure.js";
import { FilePicker } from "../ui/file-picker.js";
import { Icon } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { Problem } from "../ui/problem.js";
import { FileImage, FileLink } from "../ui/workspace-file.js";

const MAX_PREVIEW_BYTES = 1_000_000;

export function Files({ sessionId }: { sessionId: string }): JSX.Element {
  const words = useWords();
  const { value, error } = usePolled(() => client.files(sessionId), [sessionId]);
  const upload = useUpload();
  const action = useAction();
  return (
    <div class="scroller" tabIndex={-1}>
      <div class="column">
        <FilePicker
          class="button"
          label={words.files.upload}
          onPick={(files) => action.run(() => upload(sessionId, files))}
        >
          <Icon name={action.isBusy ? "spinner" : "up"} />
          {words.files.upload}
        </FilePicker>
        <Problem error={action.error ?? error} />
        {value?.files.length === 0 && <p class="empty">{words.files.none}</p>}
        <ul class="card files">
          {value?.files.map((file) => (
            <li key={file.path}>
              <Disclosure
                class=""
                summary={
                  <>
                    <span class="path">{visible(file.path)}</span>
                    <span class="meta">{`${fileSize(file.size)} · ${moment(file.modifiedAt, words)}`}</span>
                  </>
                }
              >
                <Preview key={file.modifiedAt} sessionId={sessionId} file={file} />
              </Disclosure>
              <FileLink path={file.path} class="button bare">
                <Icon name="download" />
              </FileLink>
            </li>
          ))}
        </ul>
        {value?.complete === false && <p class="meta">{words.files.truncated}</p>}
      </div>
    </div>
  );
}

function Preview({ sessionId, file: { path, size } }: { sessionId: string; file: SessionFile }): JSX.Element {
  const words = useWords();
  const isImage = imageTypeOf(path) !== undefined;
  const isRead = !isImage && size <= MAX_PREVIEW_BYTES;
  const { value: text, error } = useLoaded(
    async () => (isRead ? (await client.download(sessionId, path)).text() : ""),
    [],
  );
  if (isImage) return <FileImage path={path} />;
  if (text === undefined) return error ? <Problem error={error} /> : <p class="meta">{words.loading}</p>;
  // A NUL, or bytes that are not UTF-8.
  if (!text || /[\0\uFFFD]/.test(text)) return <p class="meta">{words.files.noPreview}</p>;
  return /\.md$/i.test(path) ? <Markdown text={text} /> : <Code text={text} />;
}
