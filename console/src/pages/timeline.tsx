import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { RunSummary } from "../../../src/core/result.js";
import { count, duration, tokenCount } from "../i18n/format.js";
import { named, useWords } from "../i18n/words.js";
import { callIn, type Lane, type ModelStep, type RunView, type Step } from "../run/view.js";
import { Disclosure } from "../ui/disclosure.js";
import { StepPrompt } from "./step-prompt.js";

export function Timeline({ run, view }: { run: RunSummary; view: RunView }): JSX.Element {
  const words = useWords().timeline;
  const { usage, steps } = view;
  const table = useMemo(() => <Steps view={view} />, [view.revision]);
  const totals = [
    [words.steps, count(steps.length)],
    [words.elapsed, duration(view.updatedAt - view.startedAt)],
    [words.input, tokenCount(usage.input, usage)],
    [words.output, tokenCount(usage.output, usage)],
    [words.cost, usage.cost?.toPrecision(3)],
  ];
  const ids = [
    [words.runId, run.runId],
    [words.sessionId, run.sessionId],
    [words.traceId, run.traceId],
  ];
  return (
    <div class="scroller" tabIndex={-1}>
      <div class="column wide">
        <Facts class="totals" facts={totals} />
        {steps.length > 0 ? table : <p class="empty">{words.none}</p>}
        {usage.estimated && <p class="meta">{words.estimated}</p>}
        <Facts class="fields" facts={ids} />
      </div>
    </div>
  );
}

function Facts(props: { class: string; facts: (string | undefined)[][] }): JSX.Element {
  return (
    <dl class={props.class}>
      {props.facts.map(
        ([name, value]) =>
          value && (
            <div>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

function Steps({ view }: { view: RunView }): JSX.Element {
  const { timeline: words, plan, degraded: ways } = useWords();
  // A member's name begins with its team's.
  const whose = ({ taskId, agent }: Lane): string =>
    (taskId ? `${plan.task(taskId)} · ` : "") + agent.split("/").at(-1);
  // With one model that was never chosen, every row would say the same.
  const replies = view.steps.filter((step) => "model" in step);
  const hasChoice = replies.some(({ model, why }) => why !== undefined || model !== replies[0]?.model);
  const who = ({ model, degraded }: ModelStep): string =>
    model === degraded?.by ? named(ways.standIns, model) : model;
  const rows = view.steps.map((step) => ({ step, modelMs: "model" in step ? step.modelMs : 0, ...workOf(step) }));
  const longest = rows.reduce((most, { modelMs, toolMs }) => Math.max(most, modelMs + toolMs), 1);
  const numberOf = ({ lane, step }: Step): string => (lane === view.root ? `${step}` : `${whose(lane)} · ${step}`);
  return (
    <div class="card steps">
      <div class="step-row meta" aria-hidden="true">
        <span class="what">{words.step}</span>
        <span class="legend">
          <span class="model">{words.model}</span>
          <span class="tool">{words.tools}</span>
        </span>
        <span>{words.time}</span>
        <span>{words.input}</span>
        <span>{words.output}</span>
      </div>
      {rows.map(({ step: each, modelMs, tools, toolMs }) => {
        if (!("model" in each)) {
          return (
            <div class="step step-row">
              <span class="what">
                <span class="meta">{numberOf(each)}</span>
                {each.name}
              </span>
              <span class="bars">
                {tools && <span class="tool" style={{ width: `${(toolMs / longest) * 100}%` }} />}
              </span>
              {tools && <Figure name={words.time} value={duration(toolMs)} />}
            </div>
          );
        }
        const { lane, step, why, degraded, usage } = each;
        const by = who(each);
        return (
          <Disclosure
            class="step"
            summary={
              <span class="step-row">
                <span class="what">
                  <span class="meta">{numberOf(each)}</span>
                  {tools || words.answer}
                </span>
                <span class="bars">
                  <span class="model" style={{ width: `${(modelMs / longest) * 100}%` }} />
                  {tools && <span class="tool" style={{ width: `${(toolMs / longest) * 100}%` }} />}
                </span>
                <Figure name={words.time} value={duration(modelMs + toolMs)} />
                <Figure name={words.input} value={tokenCount(usage.input, usage)} />
                <Figure name={words.output} value={tokenCount(usage.output, usage)} />
                {hasChoice && (
                  <span class={degraded ? "who tone-warn" : "who"}>
                    {[degraded && ways.title, by, why].filter(Boolean).join(" · ")}
                  </span>
                )}
              </span>
            }
          >
            <p class="meta">{`${words.model} ${by} · ${duration(modelMs)} · ${words.tools} ${duration(toolMs)}`}</p>
            {why && <p class="meta plain">{words.why(why)}</p>}
            <StepPrompt runId={lane.runId} step={step} />
          </Disclosure>
        );
      })}
    </div>
  );
}

function Figure({ name, value }: { name: string; value: string }): JSX.Element {
  return (
    <span>
      <span class="unseen">{name} </span>
      {value}
    </span>
  );
}

/** Calls that ran side by side count once towards the time. */
function workOf({ lane, callIds }: Step): { tools: string; toolMs: number } {
  const calls = callIds.flatMap((id) => callIn(lane, id) ?? []);
  let toolMs = 0;
  let countedUntil = 0;
  for (const [from, to] of calls.flatMap(({ spans }) => spans).sort(([a], [b]) => a - b)) {
    toolMs += Math.max(0, to - Math.max(from, countedUntil));
    countedUntil = Math.max(countedUntil, to);
  }
  return { tools: calls.map(({ tool }) => tool).join(", "), toolMs };
}
