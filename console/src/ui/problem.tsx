import type { JSX } from "preact";
import { ClientError } from "../../../src/client.js";
import { useWords } from "../i18n/words.js";
import { Icon } from "./icon.js";

/** Shows nothing without an error. */
export function Problem({ error }: { error: unknown }): JSX.Element | null {
  const words = useWords();
  if (!error) return null;
  const message = error instanceof Error ? error.message : String(error);
  return (
    <span class="notice tone-bad" role="alert">
      <Icon name="alert" />
      {error instanceof ClientError && error.code === "network_error" ? words.unreachable : message}
    </span>
  );
}
