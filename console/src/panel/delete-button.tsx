import type { JSX } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { client } from "../api/client.js";
import { useWords } from "../i18n/words.js";
import { useAction } from "../state/requests.js";
import { visible } from "../text/visible.js";
import { Icon } from "../ui/icon.js";
import { Problem } from "../ui/problem.js";
import { deletions, WorkspaceContext } from "../ui/workspace-file.js";

export function DeleteButton({ path }: { path: string }): JSX.Element {
  const label = useWords().panel.delete(visible(path));
  const [isAsking, setAsking] = useState(false);
  return (
    <>
      <button type="button" class="button bare" aria-label={label} title={label} onClick={() => setAsking(true)}>
        <Icon name="trash" />
      </button>
      {isAsking && <Question path={path} onClose={() => setAsking(false)} />}
    </>
  );
}

function Question({ path, onClose }: { path: string; onClose: () => void }): JSX.Element {
  const words = useWords().panel;
  const sessionId = useContext(WorkspaceContext);
  const dialog = useRef<HTMLDialogElement>(null);
  const action = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  async function remove(): Promise<void> {
    await client.deleteFile(sessionId, path);
    dialog.current?.close();
    deletions.set(deletions.value + 1);
  }
  return (
    <dialog ref={dialog} class="card delete-file" aria-label={words.delete(visible(path))} onClose={onClose}>
      <h2>{words.askDelete(visible(path))}</h2>
      <p>{words.deleteHint}</p>
      <Problem error={action.error} />
      <div>
        <button type="button" class="button" onClick={() => dialog.current?.close()}>
          {words.keep}
        </button>
        <button type="button" class="button primary" aria-busy={action.isBusy} onClick={() => action.run(remove)}>
          {words.confirmDelete}
        </button>
      </div>
    </dialog>
  );
}
