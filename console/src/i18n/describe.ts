import type { RequestStatus } from "../../../src/client.js";
import { ClientError } from "../../../src/client.js";
import { changedFields, isRecord } from "../../../src/core/json.js";
import type { Answer, ApprovalAnswer, Request } from "../../../src/core/requests.js";
import type { Wait } from "../run/view.js";
import { visible } from "../text/visible.js";
import type { Words } from "./en.js";
import { moment } from "./format.js";

/** Facts in one line. Those that are absent are left out. */
export function joined(...facts: (string | false | undefined)[]): string {
  return facts.filter(Boolean).join(" · ");
}

export function waitText({ signal, until }: Wait, words: Words): string {
  const when = until === undefined ? undefined : moment(until, words, "medium");
  if (signal === undefined) return words.call.sleeps(when ?? "");
  return joined(words.call.awaits(visible(signal)), when && words.call.timesOut(when));
}

/** Who answered and how. An approval that nobody answered has expired. */
export function verdictText({ answer, by }: { answer: Answer; by?: string }, { request: words }: Words): string {
  if (by === undefined) return words.expired;
  const user = visible(by);
  if ("approve" in answer) return answer.approve ? words.approvedBy(user) : words.deniedBy(user);
  return joined(words.answeredBy(user), "happened" in answer && words[answer.happened ? "happened" : "notHappened"]);
}

/** What was changed or written along with an answer. */
export function noteText(request: Request, answer: Answer, words: Words): string {
  if ("approve" in answer) return joined(...editsOf(request, answer, words), answer.reason);
  if ("text" in answer) return answer.text;
  return typeof answer.result === "string" ? answer.result : (JSON.stringify(answer.result) ?? "");
}

function editsOf({ input }: Request, answer: ApprovalAnswer, words: Words): string[] {
  const asked = new Map(Object.entries(isRecord(input) ? input : {}));
  const shown = (value: unknown): string => visible(JSON.stringify(value) ?? "–");
  return Object.entries(changedFields(input, answer.input ?? {})).map(([name, value]) =>
    words.request.changed(visible(name), shown(asked.get(name)), shown(value)),
  );
}

/** Why a request can no longer be answered. */
export function closingText({ status, decision }: Partial<RequestStatus>, words: Words): string {
  if (!decision) return status === "expired" ? words.request.expired : words.inbox.closings[status ?? "unknown"];
  const { request, answer, at } = decision;
  return joined(verdictText(decision, words), moment(at, words, "medium"), noteText(request, answer, words));
}

export function toneOf(answer: Answer | undefined): string {
  if (!answer || !("approve" in answer)) return "tone-quiet";
  return answer.approve ? "tone-good" : "tone-bad";
}

/** The server's own messages are in English and speak of its API, so each code has words for the page. */
export function errorText(error: unknown, words: Words, own: Readonly<Record<string, string>> = {}): string {
  if (!(error instanceof ClientError)) return error instanceof Error ? error.message : String(error);
  const { code, field, decision } = error;
  const texts = new Map(Object.entries({ ...words.errors.codes, ...own }));
  const text = texts.get(`${code}:${field}`) ?? texts.get(code) ?? error.message;
  return decision ? `${text} ${closingText({ decision }, words)}` : text;
}
