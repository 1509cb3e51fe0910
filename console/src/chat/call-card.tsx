import type { JSX } from "preact";
import { changedFields, isRecord, type Json } from "../../../src/core/json.js";
import type { ApprovalAnswer, Request } from "../../../src/core/requests.js";
import type { Words } from "../i18n/en.js";
import { duration, moment } from "../i18n/format.js";
import { named, useWords } from "../i18n/words.js";
import type { Call, Exchange, Wait } from "../run/view.js";
import { editOf } from "../text/edit.js";
import { visible } from "../text/visible.js";
import { Code } from "../ui/code.js";
import { Disclosure } from "../ui/disclosure.js";
import { Icon } from "../ui/icon.js";
import { State } from "../ui/state.js";
import { CallInput, gistOf } from "./call-input.js";

/** `isRecent` calls show their edit without being asked. */
export function CallCard({ call, isRecent }: { call: Call; isRecent: boolean }): JSX.Element {
  const words = useWords();
  const { tool, input, state, finished, late, wait, progress } = call;
  const ms = call.spans.reduce((sum, [from, to]) => sum + to - from, 0);
  const summary = (
    <>
      <span class="name">{tool}</span>
      <span class="gist">{gistOf(tool, input)}</span>
      {ms >= 100 && <span class="meta">{duration(ms)}</span>}
      <State state={state} iconOnly={state === "ok"} />
    </>
  );
  const isEdit = state === "ok" && editOf(tool, input) !== undefined;
  const result = words.call.result + (finished?.via ? ` · ${named(words.call.via, finished.via)}` : "");
  const decisions = call.exchanges.flatMap((exchange) => decisionOf(exchange, words) ?? []);
  return (
    <div class="card call">
      <Disclosure class="" summary={summary} isOpen={isRecent && isEdit}>
        <CallInput tool={tool} input={input} />
        {finished && isEdit && (
          <Disclosure class="aside" summary={result}>
            <Code text={finished.output} />
          </Disclosure>
        )}
        {finished && !isEdit && <Output title={result} text={finished.output} />}
        {late && <Output title={words.call.late} text={late.output} />}
      </Disclosure>
      {state === "running" && progress !== undefined && <p class="decision">{lineOf(progress)}</p>}
      {wait && <p class="decision">{waitText(wait, words)}</p>}
      {decisions.map((decision) => (
        <p class="decision">{decision}</p>
      ))}
      {(late?.contradicts || finished?.contradicts) && (
        <p class="notice tone-bad">
          <Icon name="alert" />
          {words.call.contradicts}
        </p>
      )}
    </div>
  );
}

function Output({ title, text }: { title: string; text: string }): JSX.Element {
  const words = useWords();
  return (
    <div>
      <p class="label">{title}</p>
      <Code text={text || words.call.empty} />
    </div>
  );
}

function waitText({ signal, until }: Wait, words: Words): string {
  const when = until === undefined ? undefined : moment(until, words, "medium");
  if (signal === undefined) return words.call.sleeps(when ?? "");
  return [words.call.awaits(visible(signal)), when && words.call.timesOut(when)].filter(Boolean).join(" · ");
}

function decisionOf({ request, answered }: Exchange, { request: words }: Words): string | undefined {
  if (!answered) return undefined;
  const { answer, by } = answered;
  if (by === undefined) return words.expired;
  if ("text" in answer) return `${words.answeredBy(by)} · ${answer.text}`;
  if ("happened" in answer) return `${words.answeredBy(by)} · ${answer.happened ? words.happened : words.notHappened}`;
  const verdict = answer.approve ? words.approvedBy(by) : words.deniedBy(by);
  const edits = editsOf(request, answer).map(([name, from, to]) => words.changed(name, from, to));
  return [verdict, ...edits, answer.reason].filter(Boolean).join(" · ");
}

function editsOf({ input }: Request, answer: ApprovalAnswer): [name: string, from: string, to: string][] {
  const asked = new Map(Object.entries(isRecord(input) ? input : {}));
  const shown = (value: unknown): string => visible(JSON.stringify(value) ?? "–");
  return Object.entries(changedFields(input, answer.input ?? {})).map(([name, value]) => [
    visible(name),
    shown(asked.get(name)),
    shown(value),
  ]);
}

function lineOf(progress: Json): string {
  return visible(typeof progress === "string" ? progress : JSON.stringify(progress));
}
