import type { RunWait } from "../../core/waits.js";
import { moment } from "../terminal/format.js";

export function waitText({ tool, signal, until }: Pick<RunWait, "tool" | "signal" | "until">): string {
  const what = signal === undefined ? "" : ` for the signal ${JSON.stringify(signal)}`;
  return `${tool} waits${what}${until === undefined ? "" : ` until ${moment(until, "second")}`}`;
}
