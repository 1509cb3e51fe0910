import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { splitAttachments } from "../../../src/core/attachments.js";
import { count } from "../i18n/format.js";
import { useWords } from "../i18n/words.js";
import { laneState } from "../run/shown-state.js";
import { type Item, type Lane, laneOf, NO_DRAFT, type RunView, statusOf } from "../run/view.js";
import { runLink } from "../state/route.js";
import { Disclosure } from "../ui/disclosure.js";
import { Icon } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { Problem } from "../ui/problem.js";
import { State } from "../ui/state.js";
import { FileChips } from "../ui/workspace-file.js";
import { CallCard } from "./call-card.js";
import { Ending } from "./ending.js";
import { PlanCard } from "./plan-card.js";

/** When a long run is opened, only its last items show their edits. A longer history is closed. */
const RECENT_ITEMS = 40;
const TRANSFER_PREFIX = "transfer_to_";

interface Props {
  readonly view: RunView;
  /** Adds to the message that began the run. */
  readonly wrapInput?: (shown: JSX.Element) => JSX.Element;
}

/** The items of a lane, the reply that is on its way, and the messages that wait for it. A later turn has read those. */
export function LaneItems({
  view,
  lane,
  isEarlier,
  wrapInput,
}: Props & { lane: Lane; isEarlier?: boolean }): JSX.Element {
  const words = useWords().chat;
  const { draft, items } = lane;
  const isThinking = statusOf(view, lane) === "running" && !showsWork(view, lane);
  return (
    <>
      <Items view={view} items={items} wrapInput={wrapInput} />
      {draft !== NO_DRAFT && <Reply text={draft.text} reasoning={draft.reasoning} isStreaming />}
      {isThinking && !draft.text && !draft.reasoning && (
        <p class="aside working">
          <Icon name="spinner" />
          {draft.retrying ? `${words.retrying} · ${draft.retrying}` : words.working}
        </p>
      )}
      <Items view={view} items={lane.queued} />
      {lane.queued.length > 0 && !isEarlier && <p class="meta queued">{words.queued}</p>}
    </>
  );
}

/** Something else on the page already shows that the lane is busy. */
function showsWork(view: RunView, lane: Lane): boolean {
  if (lane === view.root && view.plan) return true;
  const latest = lane.items.slice(-RECENT_ITEMS);
  return latest.some((item) =>
    item.kind === "child" ? laneOf(view, item.runId).status === "running" : item.kind === "call" && !item.finished,
  );
}

export function Items({ view, items, wrapInput }: Props & { items: readonly Item[] }): JSX.Element {
  const input = items.find(({ kind }) => kind === "user");
  return (
    <>
      {items.map((item, index) => {
        if (item.kind === "plan") return view.plan && <PlanCard view={view} plan={view.plan} />;
        if (item.kind === "child") return <Child view={view} lane={laneOf(view, item.runId)} />;
        const shown = <Settled item={item} isRecent={index >= items.length - RECENT_ITEMS} />;
        return wrapInput && item === input ? wrapInput(shown) : shown;
      })}
    </>
  );
}

/** Drawn again only when its item is replaced. */
function Settled({ item, isRecent }: { item: Item; isRecent: boolean }): JSX.Element {
  return useMemo(() => <Content item={item} isRecent={isRecent} />, [item]);
}

function Content({ item, isRecent }: { item: Item; isRecent: boolean }): JSX.Element | null {
  const { chat: words, plan } = useWords();
  switch (item.kind) {
    case "user": {
      const { goal, attached } = splitAttachments(item.text);
      return (
        <div class="user">
          <p>{goal}</p>
          <FileChips paths={attached} at={item.at} />
        </div>
      );
    }
    case "reply":
      return (
        <>
          <Reply text={item.text} reasoning={item.reasoning} />
          {item.isTruncated && <p class="notice tone-warn">{words.truncated}</p>}
        </>
      );
    case "call":
      if (item.handOff) return <Aside title={words.handedOff(item.handOff.from, item.handOff.to)} />;
      // A hand-off waits for its reply's other calls. One that is refused gets a card, which says why.
      if (item.state === "queued" && item.tool.startsWith(TRANSFER_PREFIX)) return null;
      return <CallCard call={item} isRecent={isRecent} />;
    case "history":
      return (
        <Disclosure
          class="aside history"
          summary={words.history(item.items.length)}
          isOpen={item.items.length <= RECENT_ITEMS}
        >
          {item.items.map((each) => (
            <Content item={each} isRecent={false} />
          ))}
        </Disclosure>
      );
    case "note":
      return <Aside title={words[item.topic]} text={item.text} />;
    case "compacted": {
      const { tokensBefore, tokensAfter, summary } = item.entry;
      return <Aside title={words.compacted(count(tokensBefore), count(tokensAfter))} text={summary} />;
    }
    case "review":
      return (
        <p class={`notice tone-${item.pass ? "good" : "warn"}`}>
          <Icon name={item.pass ? "done" : "alert"} />
          {[item.pass ? plan.passed : plan.rejected, item.feedback].filter(Boolean).join(" · ")}
        </p>
      );
    case "ending":
      return <Ending entry={item.entry} repeatsReply={item.repeatsReply} />;
    default:
      return null;
  }
}

function Reply(props: { text: string; reasoning: string; isStreaming?: boolean }): JSX.Element {
  const { text, reasoning, isStreaming } = props;
  const words = useWords().chat;
  return (
    <>
      {reasoning && <Aside title={words.reasoning} text={reasoning} isOpen={isStreaming && !text} />}
      {text.trim() && <Markdown text={text} />}
    </>
  );
}

function Aside({ title, text, isOpen }: { title: string; text?: string; isOpen?: boolean }): JSX.Element {
  if (!text) return <p class="aside">{title}</p>;
  return (
    <Disclosure class="aside" summary={title} isOpen={isOpen}>
      <p class="plain">{text}</p>
    </Disclosure>
  );
}

function Child({ view, lane }: { view: RunView; lane: Lane }): JSX.Element {
  const words = useWords();
  // A task's work is what its reader came for. The coordinator's answer is already shown as the team's.
  const isOpen = lane.duty === "work" || (lane.status === "running" && lane.duty !== "conclude");
  const summary = (
    <>
      <span class="name">{lane.agent}</span>
      <span class="gist">{lane.error?.message}</span>
      <State state={laneState(view, lane)} iconOnly={lane.status === "completed"} />
    </>
  );
  return (
    <Disclosure class="child" summary={summary} isOpen={isOpen}>
      <LaneItems view={view} lane={lane} />
      <Problem error={lane.error?.message} />
      <a class="meta" href={runLink(lane.runId)}>
        {words.chat.openRun}
      </a>
    </Disclosure>
  );
}
