import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { TablePreview } from "../../../src/client.js";
import { count } from "../i18n/format.js";
import { useWords } from "../i18n/words.js";

const NUMBER = /^[-+(]?\p{Sc}?\s?\d[\d.,'\s]*(e[-+]?\d+)?[\p{Sc}%元)]?$/iu;

/** A CSV file, or the sheets of a workbook. */
export function Tables({ tables }: { tables: readonly TablePreview[] }): JSX.Element {
  const words = useWords().panel;
  const [chosen, choose] = useState<string>();
  const table = tables.find(({ name }) => name === chosen) ?? tables.find(({ isHidden }) => !isHidden) ?? tables[0];
  const grid = useMemo(() => table && <Grid key={table.name} table={table} />, [table]);
  if (!table) return <p class="empty">{words.emptyFile}</p>;
  const { rows, header, rowCount, columnCount } = table;
  const width = (header ?? rows[0] ?? []).length;
  const facts = [
    rows.length === rowCount
      ? words.rows(count(rowCount))
      : words.firstRows(count(rows.length), rowCount === undefined ? undefined : count(rowCount)),
    width < columnCount && words.firstColumns(count(width), count(columnCount)),
  ];
  return (
    <>
      {table.hasOpenQuote && <p class="notice tone-warn">{words.openQuote}</p>}
      {grid}
      <footer>
        {tables.length > 1 && (
          <div class="strip">
            {tables.map(({ name = "", isHidden }) => (
              <button type="button" aria-pressed={name === table.name} onClick={() => choose(name)}>
                {isHidden ? words.hiddenSheet(name) : name}
              </button>
            ))}
          </div>
        )}
        <span>{facts.filter(Boolean).join(" · ")}</span>
      </footer>
    </>
  );
}

function Grid({ table: { above, header, rows, totals } }: { table: TablePreview }): JSX.Element {
  const isNumeric = (header ?? rows[0] ?? []).map((_, column) => {
    const cells = rows.map((row) => row[column]?.trim() ?? "").filter(Boolean);
    return cells.filter((cell) => NUMBER.test(cell)).length > cells.length / 2;
  });
  const line = (Cell: "th" | "td", cells: readonly string[], number?: number): JSX.Element => (
    <tr>
      <td class="row-number">{number}</td>
      {cells.map((text, column) => (
        <Cell class={isNumeric[column] ? "number" : undefined}>{text}</Cell>
      ))}
    </tr>
  );
  return (
    <div class="body">
      {above.length > 0 && <p class="titles plain">{above.join("\n")}</p>}
      <table class="grid">
        <thead>{header && line("th", header)}</thead>
        <tbody>{rows.map((row, index) => line("td", row, index + 1))}</tbody>
        <tfoot>{totals.map((row) => line("td", row))}</tfoot>
      </table>
    </div>
  );
}
