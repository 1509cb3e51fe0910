import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./icon.js";

interface Props {
  readonly class: string;
  readonly summary: ComponentChildren;
  /** Holds until the reader opens or closes it. */
  readonly isOpen?: boolean;
  readonly children: ComponentChildren;
}

/** Its content is drawn only while it is open, which keeps a long run light. */
export function Disclosure(props: Props): JSX.Element {
  const [choice, choose] = useState<boolean>();
  const isOpen = choice ?? props.isOpen ?? false;
  return (
    <div class={`disclosure ${props.class}`}>
      <button type="button" class="summary" aria-expanded={isOpen} onClick={() => choose(!isOpen)}>
        <Icon name="chevron" />
        {props.summary}
      </button>
      {isOpen && <div class="content">{props.children}</div>}
    </div>
  );
}
