import type { JSX } from "preact";
import { hasCode } from "../../../src/client/errors.js";
import { errorText } from "../i18n/describe.js";
import { useWords } from "../i18n/words.js";
import { Icon } from "./icon.js";

interface Props {
  readonly error: unknown;
  /** What the server's errors mean at this place, by `code` or by `code:field`. */
  readonly texts?: Readonly<Record<string, string>>;
}

/** Shows nothing without an error. Only the server can say what is wrong with an input, so that is quoted. */
export function Problem({ error, texts }: Props): JSX.Element | null {
  const words = useWords();
  if (!error) return null;
  return (
    <span class="notice tone-bad" role="alert">
      <Icon name="alert" />
      <span>
        {errorText(error, words, texts)}
        {hasCode(error, "invalid_input") && !texts?.[`invalid_input:${error.field}`] && (
          <span class="cause" lang="en">
            {error.message}
          </span>
        )}
      </span>
    </span>
  );
}
