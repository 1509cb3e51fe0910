import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Usage } from "../../../src/core/usage.js";
import { joined } from "../i18n/describe.js";
import { money, tokenCount } from "../i18n/format.js";
import { useWords } from "../i18n/words.js";
import { axisEnd } from "../run/usage-bars.js";

const LABELS = 4;

interface Props {
  readonly bars: ReadonlyMap<string, Usage>;
  readonly measure: "tokens" | "cost";
}

/** A bar's figures are shown when it is pointed at or tapped, and are always there for a screen reader. */
export function UsageChart({ bars, measure }: Props): JSX.Element {
  const all = useWords();
  const { locale, timeline: words } = all;
  const [pointed, point] = useState<string>();
  const partsOf = ({ input, output, cost = 0 }: Usage): [tone: string, value: number][] =>
    measure === "cost"
      ? [["model", cost]]
      : [
          ["tool", output],
          ["model", input],
        ];
  const sumOf = (usage: Usage): number => partsOf(usage).reduce((sum, [, value]) => sum + value, 0);
  const end = axisEnd(Math.max(...[...bars.values()].map(sumOf)));
  const short = new Intl.NumberFormat(locale, { notation: "compact", maximumSignificantDigits: 3 }).format;
  const every = Math.ceil(bars.size / LABELS);

  function dateOf(name: string): string {
    const parts = name.length > "2027-01".length ? ({ day: "numeric" } as const) : ({ year: "numeric" } as const);
    return new Date(name).toLocaleDateString(locale, { month: "short", timeZone: "UTC", ...parts });
  }
  function figuresOf(name: string, usage: Usage): string {
    const [input, output] = [tokenCount(usage.input, usage), tokenCount(usage.output, usage)];
    const cost = usage.cost !== undefined && `${words.cost} ${money(usage.cost)}`;
    return joined(dateOf(name), `${words.input} ${input}`, `${words.output} ${output}`, cost);
  }

  const shown = bars.get(pointed ?? "");
  return (
    <figure class="card chart">
      <figcaption class="meta">
        {pointed && shown ? (
          figuresOf(pointed, shown)
        ) : (
          <span class="legend">
            <span class="model">{measure === "cost" ? words.cost : words.input}</span>
            {measure === "tokens" && <span class="tool">{words.output}</span>}
          </span>
        )}
      </figcaption>
      <div class="axis meta" aria-hidden="true">
        {[end, end / 2, 0].map((value) => (
          <span>{short(value)}</span>
        ))}
      </div>
      <ul
        aria-label={all.usage.chart}
        onPointerLeave={({ pointerType }) => pointerType === "mouse" && point(undefined)}
      >
        {[...bars].map(([name, usage], index) => (
          <li key={name} class={name === pointed ? "pointed" : undefined} onPointerEnter={() => point(name)}>
            <span class="unseen">{figuresOf(name, usage)}</span>
            {partsOf(usage).map(
              ([tone, value]) => value > 0 && <span class={tone} style={{ height: `${(value / end) * 100}%` }} />,
            )}
            {index % every === Math.floor(every / 2) && (
              <span class="date meta" aria-hidden="true">
                {dateOf(name)}
              </span>
            )}
          </li>
        ))}
      </ul>
    </figure>
  );
}
