import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { isRecord, type Json } from "../../../src/core/json.js";
import { duration } from "../i18n/format.js";
import { editOf } from "../text/edit.js";
import { visible } from "../text/visible.js";
import { Code, Diff } from "../ui/code.js";

const GIST_CHARS = 160;
const GIST_FIELDS: ReadonlyMap<string, readonly string[]> = new Map([
  ["str_replace_editor", ["command", "path"]],
  ["terminate", ["status"]],
  ["wait_for", ["signal"]],
]);
/** By the tool and its field. */
const LANGUAGES: ReadonlyMap<string, string> = new Map([
  ["python_execute.code", "python"],
  ["bash.command", "bash"],
]);

const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
const isLong = (value: unknown): boolean => asText(value).includes("\n");

/** One line that tells a call from its neighbours. */
export function gistOf(tool: string, input: Json): string {
  const fields: Record<string, unknown> = isRecord(input) ? input : { input };
  if (tool === "sleep" && typeof fields.ms === "number") return duration(fields.ms);
  const values = GIST_FIELDS.get(tool)?.map((name) => fields[name]) ?? Object.values(fields);
  const texts = values.map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
  // Imports say little about a script.
  const gist = texts.join(" · ").replace(/^((import|from) .*\n+)+(?=.)/, "");
  return visible(gist.slice(0, GIST_CHARS).replace(/\s+/g, " "));
}

interface Props {
  readonly tool: string;
  readonly input: Json;
  /** For someone who decides on the call: no field and no line is left out. */
  readonly isWhole?: boolean;
}

export function CallInput({ tool, input, isWhole }: Props): JSX.Element {
  const edit = useMemo(() => editOf(tool, input), [tool, input]);
  if (!isRecord(input)) return <Code text={visible(asText(input))} isWhole={isWhole} />;
  const inGist = edit && !isWhole ? ["command", "path"] : [];
  const fields = Object.entries(input).filter(([name]) => !edit?.fields.includes(name) && !inGist.includes(name));
  return (
    <>
      {fields.length > 0 && (
        <dl class="fields">
          {fields.map(([name, value]) => (
            <div key={name} class={isLong(value) ? "long" : undefined}>
              <dt>{visible(name)}</dt>
              <dd>
                {isLong(value) ? (
                  <Code text={visible(asText(value))} language={LANGUAGES.get(`${tool}.${name}`)} isWhole={isWhole} />
                ) : (
                  visible(asText(value))
                )}
              </dd>
            </div>
          ))}
        </dl>
      )}
      {edit && <Diff lines={edit.lines} isWhole={isWhole} />}
    </>
  );
}
