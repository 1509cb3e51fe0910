import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { isRecord, type Json } from "../../../src/core/json.js";
import { joined } from "../i18n/describe.js";
import { count, duration } from "../i18n/format.js";
import { visible } from "../text/visible.js";

const TICK_MS = 1_000;

/** `{ progress, total?, message? }` is the form that MCP has. `done` may stand for `progress`. */
export function Progress({ data }: { data: Json }): JSX.Element {
  const { progress, done = progress, total, message, ...rest }: Record<string, unknown> = isRecord(data) ? data : {};
  if (typeof done !== "number")
    return <p class="decision progress">{visible(typeof data === "string" ? data : JSON.stringify(data))}</p>;
  const hasTotal = typeof total === "number" && total > 0;
  const text = joined(
    hasTotal ? `${count(done)} / ${count(total)}` : count(done),
    typeof message === "string" && message,
    Object.keys(rest).length > 0 && JSON.stringify(rest),
  );
  return (
    <p class="decision progress">
      {hasTotal && <progress value={done} max={total} />}
      {visible(text)}
    </p>
  );
}

/** How long a call has been running, by the browser's clock. */
export function Stopwatch({ since }: { since: number }): JSX.Element | null {
  const [now, setNow] = useState(since);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), TICK_MS);
    return () => clearInterval(timer);
  }, []);
  return now - since < TICK_MS ? null : <span class="meta">{duration(now - since)}</span>;
}
