import type { JSX } from "preact";
import type { Json } from "../../../src/core/json.js";
import { useWords } from "../i18n/words.js";
import { fieldText, type Typed } from "../text/field-edits.js";
import { visible } from "../text/visible.js";
import { Problem } from "../ui/problem.js";

interface Props {
  readonly input: Json;
  readonly names: readonly string[];
  readonly typed: Typed;
  readonly unreadable: readonly string[];
  readonly onType: (typed: Typed) => void;
}

/** A box for each field of a call that its approval may change. */
export function FieldEditor({ input, names, typed, unreadable, onType }: Props): JSX.Element {
  const words = useWords().request;
  return (
    <div class="edits">
      <p class="meta">{words.editable}</p>
      {names.map((name) => {
        const text = typed.get(name) ?? fieldText(input, name);
        return (
          <label key={name}>
            <span class="name">{visible(name)}</span>
            <textarea
              rows={text.split("\n").length}
              value={text}
              aria-invalid={unreadable.includes(name)}
              onInput={(event) => onType(new Map(typed).set(name, event.currentTarget.value))}
            />
          </label>
        );
      })}
      <Problem error={unreadable.length > 0 && words.unreadable(unreadable.join(", "))} />
    </div>
  );
}
