import type { JSX } from "preact";
import { named, useWords } from "../i18n/words.js";
import { Icon, type IconName } from "./icon.js";

type Look = readonly [tone: string, icon: IconName];

const LOOKS: Readonly<Record<string, Look>> = {
  running: ["busy", "spinner"],
  waiting: ["warn", "pause"],
  awaitingSignal: ["quiet", "clock"],
  sleeping: ["quiet", "clock"],
  unknown: ["warn", "alert"],
  degraded: ["warn", "alert"],
  completed: ["good", "done"],
  ok: ["good", "done"],
  failed: ["bad", "failed"],
  error: ["bad", "failed"],
  invalid: ["bad", "failed"],
  denied: ["bad", "banned"],
  refused: ["warn", "banned"],
  cancelled: ["quiet", "banned"],
  skipped: ["quiet", "banned"],
};

export function lookOf(state: string): Look {
  return LOOKS[state] ?? ["quiet", "ring"];
}

/** The state of a run, task or call. Each has a shape as well as a colour. */
export function State({ state, iconOnly }: { state: string; iconOnly?: boolean }): JSX.Element {
  const name = named(useWords().states, state);
  const [tone, icon] = lookOf(state);
  return (
    <span class={`state tone-${tone}`} title={iconOnly ? name : undefined}>
      <Icon name={icon} />
      <span class={iconOnly ? "unseen" : undefined}>{name}</span>
    </span>
  );
}
