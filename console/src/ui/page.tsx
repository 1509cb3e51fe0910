import type { ComponentChildren, JSX } from "preact";
import { useWords } from "../i18n/words.js";
import { type PageName, sectionOf } from "../state/route.js";

interface Props {
  readonly name: PageName;
  /** One line under the title. It is cut short, so that the page below never moves. */
  readonly status?: ComponentChildren;
  readonly isWide?: boolean;
  readonly children: ComponentChildren;
}

/** A page that is not a run's, with tabs for the others of its section. */
export function Page({ name, status, isWide, children }: Props): JSX.Element {
  const words = useWords().pages;
  const section = sectionOf(name);
  return (
    <>
      <header class="bar page-bar">
        <div class="about">
          <h1>{words[name]}</h1>
          <p class="meta">{status}</p>
        </div>
        {section.length > 1 && (
          <nav class="tabs" aria-label={words[section[0] ?? name]}>
            {section.map((each) => (
              <a href={`#/${each}`} aria-current={each === name && "page"}>
                {words.tabs[each]}
              </a>
            ))}
          </nav>
        )}
      </header>
      <div class="scroller" tabIndex={-1}>
        <div class={isWide ? "column wide" : "column"}>{children}</div>
      </div>
    </>
  );
}
