import type { JSX } from "preact";
import { useContext, useMemo, useState } from "preact/hooks";
import type { SessionFile } from "../../../src/client.js";
import { client } from "../api/client.js";
import { count, fileSize } from "../i18n/format.js";
import { useWords } from "../i18n/words.js";
import { visible } from "../text/visible.js";
import { DownloadButton } from "../ui/download.js";
import { Icon } from "../ui/icon.js";
import { isTouchScreen } from "../ui/text-box.js";
import { FileDownload, WorkspaceContext } from "../ui/workspace-file.js";
import { DeleteButton } from "./delete-button.js";
import { rowsOf, type TreeRow, treeOf } from "./tree-rows.js";

/** Up to this many files, folders begin open. */
const FEW_FILES = 40;
const ROW_PX = isTouchScreen ? 44 : 36;
const INDENT_PX = 16;
/** Drawn beyond each edge, so that neither scrolling nor the Tab key meets a gap. */
const SPARE_ROWS = 10;

interface Props {
  readonly files: readonly SessionFile[];
  /** The filter that `files` have passed. With one, all folders begin open. */
  readonly search: string;
  readonly chosen?: string;
  readonly onChoose: (path: string) => void;
}

/** Only the rows in view are drawn. */
export function Tree({ files, search, chosen, onChoose }: Props): JSX.Element {
  const words = useWords();
  const sessionId = useContext(WorkspaceContext);
  const [choices, setChoices] = useState<ReadonlyMap<string, boolean>>(new Map());
  const [scrolled, setScrolled] = useState(0);
  const isOpen = (folder: string): boolean => choices.get(folder) ?? (search !== "" || files.length <= FEW_FILES);
  const tree = useMemo(() => treeOf(files), [files]);
  const rows = useMemo(() => rowsOf(tree, isOpen), [tree, choices]);
  const first = Math.max(0, Math.min(scrolled, rows.length) - SPARE_ROWS);
  const shown = rows.slice(first, first + Math.ceil(innerHeight / ROW_PX) + 2 * SPARE_ROWS);

  function row({ path, name, depth, file, count: inside }: TreeRow, index: number): JSX.Element {
    const place = { top: (first + index) * ROW_PX, height: ROW_PX, paddingLeft: Math.min(depth, 8) * INDENT_PX };
    return (
      <li key={path} style={place} aria-current={path === chosen}>
        <button
          type="button"
          class="summary"
          title={visible(path)}
          aria-expanded={file ? undefined : isOpen(path)}
          onClick={() => (file ? onChoose(path) : setChoices(new Map(choices).set(path, !isOpen(path))))}
        >
          <Icon name={file ? "file" : "chevron"} />
          <span class="path">{visible(name)}</span>
          <span class="meta">{file ? fileSize(file.size) : words.panel.files(count(inside))}</span>
        </button>
        {file ? (
          <>
            <FileDownload file={{ path }} />
            <DeleteButton path={path} />
          </>
        ) : (
          <DownloadButton
            label={words.panel.zipFolder(visible(path))}
            name={`${name}.zip`}
            load={() => client.zip(sessionId, { folder: path, search })}
          />
        )}
      </li>
    );
  }

  return (
    <div
      class="scroller tree"
      tabIndex={-1}
      onScroll={({ currentTarget }) => setScrolled(Math.floor(currentTarget.scrollTop / ROW_PX))}
    >
      <ul aria-label={words.tabs.files} style={{ height: rows.length * ROW_PX }}>
        {shown.map(row)}
      </ul>
    </div>
  );
}
