import type { JSX } from "preact";
import { splitAttachments } from "../../../src/core/attachments.js";
import { joined, noteText, verdictText, waitText } from "../i18n/describe.js";
import type { Words } from "../i18n/en.js";
import { duration } from "../i18n/format.js";
import { named, useWords } from "../i18n/words.js";
import type { Call, Exchange } from "../run/view.js";
import { editOf } from "../text/edit.js";
import { Code } from "../ui/code.js";
import { Disclosure } from "../ui/disclosure.js";
import { Icon } from "../ui/icon.js";
import { State } from "../ui/state.js";
import { FileChips } from "../ui/workspace-file.js";
import { CallInput, gistOf } from "./call-input.js";
import { Progress, Stopwatch } from "./call-progress.js";

/** `isRecent` calls show their edit without being asked. */
export function CallCard({ call, isRecent }: { call: Call; isRecent: boolean }): JSX.Element {
  const words = useWords();
  const { tool, input, state, finished, late, wait, progress, startedAt } = call;
  const ms = call.spans.reduce((sum, [from, to]) => sum + to - from, 0);
  const summary = (
    <>
      <span class="name">{tool}</span>
      <span class="gist">{gistOf(tool, input)}</span>
      {state === "running" && startedAt !== undefined && <Stopwatch since={startedAt - ms} />}
      {state !== "running" && ms >= 100 && <span class="meta">{duration(ms)}</span>}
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
      {state === "running" && progress !== undefined && <Progress data={progress} />}
      {wait && <p class="decision">{waitText(wait, words)}</p>}
      {decisions.map((decision) => (
        <p class="decision">{decision}</p>
      ))}
      {call.exchanges.map((exchange) => (
        <AnswerFiles {...exchange} />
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

function AnswerFiles({ request, answered }: Exchange): JSX.Element | null {
  const { attached } = splitAttachments(answered && "text" in answered.answer ? answered.answer.text : "");
  if (attached.length === 0) return null;
  return (
    <div class="decision">
      <FileChips paths={attached} at={`message:${request.id}`} />
    </div>
  );
}

function decisionOf({ request, answered }: Exchange, words: Words): string | undefined {
  return answered && joined(verdictText(answered, words), answered.by && noteText(request, answered.answer, words));
}
