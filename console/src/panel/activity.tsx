import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { CallInput } from "../chat/call-input.js";
import { useWords } from "../i18n/words.js";
import { type Call, callIn, type RunView } from "../run/view.js";
import { visible } from "../text/visible.js";
import { Code } from "../ui/code.js";
import { Icon } from "../ui/icon.js";
import { State } from "../ui/state.js";

/** Those of a team's members too, in the order of their steps. */
export function callsOf({ steps }: RunView): Call[] {
  return steps.flatMap(({ lane, callIds }) => callIds.flatMap((callId) => callIn(lane, callId) ?? []));
}

/** One call in full: the one under way or else the last, until the reader goes back to another. */
export function Activity({ calls, isGoing }: { calls: readonly Call[]; isGoing: boolean }): JSX.Element {
  const { panel: words, call: callWords } = useWords();
  const [chosen, choose] = useState<number>();
  const running = calls.findLastIndex(({ state }) => state === "running");
  const latest = running < 0 ? calls.length - 1 : running;
  const index = chosen ?? latest;
  const call = calls[index];
  if (!call) return <p class="empty">{isGoing ? words.noCallYet : words.noCall}</p>;
  const { tool, input, state, progress, finished } = call;
  const step = (to: number, label: string, look: string): JSX.Element => (
    <button
      type="button"
      class={`button bare ${look}`}
      aria-label={label}
      title={label}
      disabled={!calls[to]}
      onClick={() => choose(to === latest ? undefined : to)}
    >
      <Icon name="chevron" />
    </button>
  );
  return (
    <section class="view" aria-label={words.activity}>
      <header>
        <div class="about">
          <h2 class="name">{tool}</h2>
          <State state={state} />
        </div>
        {step(index - 1, words.previous, "back")}
        <span class="meta">{`${index + 1} / ${calls.length}`}</span>
        {step(index + 1, words.next, "")}
      </header>
      <div class="body padded" key={index}>
        <CallInput tool={tool} input={input} isWhole />
        {progress !== undefined && (
          <Code text={visible(typeof progress === "string" ? progress : JSON.stringify(progress))} />
        )}
        {finished && (
          <div>
            <p class="label">{callWords.result}</p>
            <Code text={finished.output || callWords.empty} />
          </div>
        )}
      </div>
    </section>
  );
}
