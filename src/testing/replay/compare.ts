import type { EntryBody, ToolFinished } from "../../core/entries.js";
import { type Fingerprint, MARK_CHARS, markOf } from "../../core/fingerprint.js";
import { canonicalJson, toJson } from "../../core/json.js";
import { type Message, textOf } from "../../core/messages.js";

/** One way in which today's code departs from the recording. */
export interface Change {
  readonly kind: "prompt" | "call" | "course";
  readonly summary: string;
  readonly recorded?: string;
  readonly now?: string;
}

/** What an entry does, in words, and all of it that must stay the same. */
interface Action {
  readonly does: string;
  readonly detail?: string;
}

const json = (value: unknown): string => canonicalJson(toJson(value));

function lineOf(message: Message): string {
  if (message.role === "user") return `user: ${textOf(message.content)}`;
  if (message.role === "tool") return `${message.name}: ${message.content}`;
  return `model: ${[message.text, ...message.calls.map((call) => `${call.name} ${call.arguments}`)].join(" ")}`;
}

function actionOfResult({ status, via, output }: ToolFinished): Action {
  // An earlier result stood in for the call, which had been let through.
  if (via) return { does: "runs" };
  return { does: status === "invalid" || status === "denied" ? `is ${status}` : "is not run", detail: output };
}

function actionOf(entry: EntryBody | undefined): Action {
  switch (entry?.type) {
    case undefined:
    case "run.waiting":
      return { does: "does nothing" };
    case "model.replied":
      return { does: "asks the model" };
    case "run.noted":
      return { does: "sends the model a note", detail: entry.text };
    case "context.compacted":
      return { does: "compacts its history", detail: entry.checkpoint?.state.messages.map(lineOf).join("\n") };
    case "run.finished": {
      const output = entry.output === undefined ? "" : `\n${json(entry.output)}`;
      return { does: entry.reason ? `fails (${entry.reason})` : "completes", detail: entry.text + output };
    }
    case "tool.started":
      return { does: "runs", detail: json({ effect: entry.effect, input: entry.input }) };
    case "request.opened":
      return { does: "waits for approval", detail: json(entry.request.input) };
    case "tool.finished":
      return actionOfResult(entry);
    case "child.started":
      return { does: `briefs ${entry.agent}`, detail: entry.input };
    default: {
      const { type, runId, at, seq, childRunId, ...rest } = entry as EntryBody & Record<string, unknown>;
      return { does: `notes ${type}`, detail: json(rest) };
    }
  }
}

/** `call` names the call that the entries are about. */
export function compareEntries(recorded: EntryBody | undefined, now: EntryBody | undefined, call?: string): Change[] {
  const [then, today] = [actionOf(recorded), actionOf(now)];
  const subject = call ? `The call of ${call}` : "The run";
  const details = { recorded: then.detail, now: today.detail };
  if (then.does !== today.does) {
    const summary = `${subject} now ${today.does}; in the recording it ${then.does}.`;
    return [{ kind: call ? "call" : "course", summary, ...details }];
  }
  if (then.detail === today.detail || then.detail === undefined || today.detail === undefined) return [];
  const isTold = ["run.noted", "context.compacted", "child.started"].includes(recorded?.type ?? "");
  const kind = call ? "call" : isTold ? "prompt" : "course";
  return [{ kind, summary: `${subject} ${then.does} as before, but with other content.`, ...details }];
}

export function compareSystems(recorded: Fingerprint, system: string, recordedText: string | undefined): Change[] {
  const lines = system.split("\n");
  const marks = lines.map(markOf);
  if (marks.join("") === recorded.system) return [];
  const old: readonly string[] = recorded.system.match(new RegExp(`.{${MARK_CHARS}}`, "g")) ?? [];
  const [oldMarks, newMarks] = [new Set(old), new Set(marks)];
  const at = marks.findIndex((mark, index) => mark !== old[index]);
  const added = lines.filter((_, index) => !oldMarks.has(marks[index] as string));
  const gone = old.filter((mark) => !newMarks.has(mark)).length;
  const goneText = recordedText
    ?.split("\n")
    .filter((line) => !newMarks.has(markOf(line)))
    .join("\n");
  const summary =
    `The system prompt differs from line ${(at === -1 ? marks.length : at) + 1} on ` +
    `(lines new: ${added.length}, gone: ${gone}).`;
  return [
    {
      kind: "prompt",
      summary,
      ...(goneText && { recorded: goneText }),
      ...(added.length > 0 && { now: added.join("\n") }),
    },
  ];
}

/** Without `isSameChoice`, only the tools that both offer are compared. */
export function compareTools(recorded: Fingerprint, now: Fingerprint, isSameChoice: boolean): Change[] {
  const old = new Map(recorded.tools.map(([name, ...marks]) => [name, marks]));
  const names = new Set(now.tools.map(([name]) => name));
  const summaries = now.tools.flatMap(([name, description, schema]) => {
    const marks = old.get(name);
    if (!marks) return isSameChoice ? `The tool ${name} is now offered.` : [];
    return [
      ...(marks[0] === description ? [] : [`The description of ${name} differs.`]),
      ...(marks[1] === schema ? [] : [`The schema of ${name} differs.`]),
    ];
  });
  if (isSameChoice) {
    for (const name of old.keys()) if (!names.has(name)) summaries.push(`The tool ${name} is no longer offered.`);
    if (summaries.length === 0 && json([...old.keys()]) !== json([...names]))
      summaries.push("The tools are offered in another order.");
  }
  return summaries.map((summary) => ({ kind: "prompt", summary }));
}
