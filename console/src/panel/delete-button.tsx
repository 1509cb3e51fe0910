import type { JSX } from "preact";
import { useContext, useState } from "preact/hooks";
import { client } from "../api/client.js";
import { useWords } from "../i18n/words.js";
import { visible } from "../text/visible.js";
import { Dialog } from "../ui/dialog.js";
import { Icon } from "../ui/icon.js";
import { deletions, WorkspaceContext } from "../ui/workspace-file.js";

export function DeleteButton({ path }: { path: string }): JSX.Element {
  const words = useWords().panel;
  const sessionId = useContext(WorkspaceContext);
  const [isAsking, setAsking] = useState(false);
  const label = words.delete(visible(path));
  return (
    <>
      <button type="button" class="button bare" aria-label={label} title={label} onClick={() => setAsking(true)}>
        <Icon name="trash" />
      </button>
      {isAsking && (
        <Dialog
          title={words.askDelete(visible(path))}
          verb={words.confirmDelete}
          isDestructive
          work={() => client.deleteFile(sessionId, path).then(() => deletions.set(deletions.value + 1))}
          onClose={() => setAsking(false)}
        >
          <p>{words.deleteHint}</p>
        </Dialog>
      )}
    </>
  );
}
