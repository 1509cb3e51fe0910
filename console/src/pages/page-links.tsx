import type { JSX } from "preact";
import { useWords } from "../i18n/words.js";
import { type Route, SECTIONS } from "../state/route.js";
import { Icon } from "../ui/icon.js";

const ICONS = { inbox: "inbox", schedules: "clock", usage: "chart" } as const;

/** The side bar's link to each section. */
export function PageLinks({ place, waiting }: { place: Route; waiting: number }): JSX.Element {
  const words = useWords().pages;
  return (
    <>
      {SECTIONS.map(([first, ...others]) => (
        <a
          class="entry"
          href={`#/${first}`}
          aria-current={[first, ...others].some((one) => one === place.page) && "page"}
        >
          <Icon name={ICONS[first]} />
          {words[first]}
          {first === "inbox" && waiting > 0 && <span class="badge">{waiting}</span>}
        </a>
      ))}
    </>
  );
}
