import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useWords } from "../i18n/words.js";
import { Icon } from "./icon.js";
import { focusContent } from "./text-box.js";

const NEAR_END_PX = 32;

/** Stays at the end of growing content, until the reader scrolls up or opens something. */
export function EndScroller({ children }: { children: ComponentChildren }): JSX.Element {
  const words = useWords().chat;
  const ref = useRef<HTMLDivElement>(null);
  const reader = useRef({ follows: true, top: 0, hasOpened: false }).current;
  const [isAway, setAway] = useState(false);

  function settle(): void {
    const box = ref.current;
    if (!box) return;
    const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PX;
    if (isAtEnd) reader.follows = true;
    else if (box.scrollTop < reader.top || reader.hasOpened) reader.follows = false;
    reader.top = box.scrollTop;
    setAway(!reader.follows);
  }

  function toEnd(): void {
    const box = ref.current;
    if (!box) return;
    box.scrollTop = box.scrollHeight;
    reader.top = box.scrollTop;
  }

  useLayoutEffect(() => {
    const box = ref.current as HTMLDivElement;
    const sizes = new ResizeObserver(() => {
      if (reader.hasOpened) settle();
      else if (reader.follows) toEnd();
      reader.hasOpened = false;
    });
    for (const element of [box, ...box.children]) sizes.observe(element);
    function onClick({ target }: Event): void {
      reader.hasOpened = (target as Element).closest("[aria-expanded], [aria-pressed=false], .more") !== null;
    }
    // Before the control has been drawn as pressed.
    box.addEventListener("click", onClick, { capture: true });
    return () => sizes.disconnect();
  }, []);

  function goToEnd(): void {
    toEnd();
    focusContent();
  }

  return (
    <div class="end-scroller">
      <div ref={ref} class="scroller" tabIndex={-1} onScroll={settle}>
        <div class="column thread">{children}</div>
      </div>
      {isAway && (
        <button type="button" class="button to-end" aria-label={words.toEnd} onClick={goToEnd}>
          <Icon name="down" />
        </button>
      )}
    </div>
  );
}
