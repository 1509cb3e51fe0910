import type { ComponentChild, JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { useWords } from "../i18n/words.js";
import { Cell, useCell } from "../state/cell.js";
import type { DiffLine } from "../text/edit.js";
import { visible } from "../text/visible.js";

const FIRST_LINES = 24;

interface Props {
  /** Never shortened. */
  readonly isWhole?: boolean;
}

/** The lines to show, and the button that shows the rest. */
function useFirstLines<Line>(lines: readonly Line[], isWhole = false): [readonly Line[], JSX.Element | null] {
  const words = useWords();
  const [showsAll, setShowsAll] = useState(false);
  if (isWhole || showsAll || lines.length <= FIRST_LINES * 1.5) return [lines, null];
  const button = (
    <button type="button" class="more" onClick={() => setShowsAll(true)}>
      {words.call.showAll(lines.length)}
    </button>
  );
  return [lines.slice(0, FIRST_LINES), button];
}

const highlighter = new Cell<typeof import("../panel/highlight.js") | undefined>(undefined);

/** The text is plain until the highlighter has been fetched, and stays so if that fails. */
function Highlighted({ text, language }: { text: string; language: string }): ComponentChild {
  const loaded = useCell(highlighter);
  useEffect(() => {
    if (!loaded)
      import("../panel/highlight.js").then(
        (module) => highlighter.set(module),
        () => {},
      );
  }, []);
  return useMemo(() => loaded?.highlight(text, language) ?? text, [loaded, text, language]);
}

/** `language` is a file's ending, or what follows the fence of a Markdown block. */
export function Code({ text, language = "", isWhole }: Props & { text: string; language?: string }): JSX.Element {
  const [name] = /^[\w+#]+/.exec(language) ?? [];
  const [lines, more] = useFirstLines(text.replace(/\n$/, "").split("\n"), isWhole);
  return (
    <div class="code">
      <pre>{name ? <Highlighted text={lines.join("\n")} language={name} /> : lines.join("\n")}</pre>
      {navigator.clipboard && <CopyButton text={text} />}
      {more}
    </div>
  );
}

const LINE_TAGS = { added: "ins", removed: "del", same: "span" } as const;

export function Diff(props: Props & { lines: readonly DiffLine[] }): JSX.Element {
  const [lines, more] = useFirstLines(props.lines, props.isWhole);
  return (
    <div class="code diff">
      <pre>
        {lines.map(({ change, text }) => {
          const Line = LINE_TAGS[change];
          return <Line>{visible(text)}</Line>;
        })}
      </pre>
      {more}
    </div>
  );
}

function CopyButton({ text }: { text: string }): JSX.Element {
  const words = useWords();
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    const timer = isCopied ? setTimeout(() => setCopied(false), 1_500) : undefined;
    return () => clearTimeout(timer);
  }, [isCopied]);
  return (
    <button type="button" class="copy" onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(true))}>
      {isCopied ? words.copied : words.copy}
    </button>
  );
}
