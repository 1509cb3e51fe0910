import type { JSX } from "preact";
import { useWords } from "../i18n/words.js";
import { useCell } from "../state/cell.js";
import type { Route } from "../state/route.js";
import { language, theme } from "../state/settings.js";
import { Icon } from "../ui/icon.js";
import { Account } from "./account.js";
import { ConversationList } from "./conversation-list.js";
import { PageLinks } from "./page-links.js";

const LOGO = new URL("../../icon.svg", import.meta.url).href;

interface Props {
  readonly place: Route;
  readonly waiting: number;
  /** A link was followed, or Escape was pressed. */
  readonly onLeave: () => void;
}

export function Sidebar({ place, waiting, onLeave }: Props): JSX.Element {
  const { nav: words, conversation } = useWords();
  return (
    <nav
      class="sidebar"
      aria-label={words.menu}
      onClick={({ target }) => (target as Element).closest("a") && onLeave()}
      onKeyDown={({ key }) => key === "Escape" && onLeave()}
    >
      <Brand />
      <a class="entry" href="#/" aria-current={place.page === "start" && "page"}>
        <Icon name="plus" />
        {conversation.start}
      </a>
      <PageLinks place={place} waiting={waiting} />
      <ConversationList runId={place.page === "run" ? place.runId : undefined} />
      <Account />
      <Settings />
    </nav>
  );
}

export function Brand(): JSX.Element {
  return (
    <p class="brand">
      <img src={LOGO} alt="" />
      TSManus
    </p>
  );
}

export function Settings(): JSX.Element {
  const words = useWords().nav;
  return (
    <div class="settings">
      <select
        aria-label={words.language}
        value={useCell(language)}
        onChange={(e) => language.set(e.currentTarget.value)}
      >
        <option value="en" lang="en">
          English
        </option>
        <option value="zh" lang="zh-CN">
          中文
        </option>
      </select>
      <select aria-label={words.theme} value={useCell(theme)} onChange={(e) => theme.set(e.currentTarget.value)}>
        {Object.entries(words.themes).map(([value, name]) => (
          <option value={value}>{name}</option>
        ))}
      </select>
    </div>
  );
}
