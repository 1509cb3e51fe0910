import { HOST_IDENTITY } from "../../core/identity.js";
import { isRecord, type Json } from "../../core/json.js";
import type { Request } from "../../core/requests.js";
import { cutTo } from "../terminal/columns.js";
import { moment, oneLine } from "../terminal/format.js";
import type { Screen } from "../terminal/screen.js";

/** `task` describes the task that the request comes from, if it does. */
export function requestText(screen: Screen, request: Request, stream: Screen["out"], task?: string): string {
  const { origin } = request;
  if (!origin) return wholeRequest(screen, request, stream);
  const who = origin.taskId === undefined ? `Agent ${origin.agent}` : `Task ${origin.taskId}`;
  const heading = cutTo(oneLine(screen.plain(task ? `${who}: ${task}` : who)), screen.columns(stream) - 1);
  return `${screen.paint("bold", heading, stream)}\n${wholeRequest(screen, request, stream)}`;
}

/** Nothing is cut or dropped, and every line of outside text is marked as such. */
function wholeRequest(screen: Screen, request: Request, stream: Screen["out"]): string {
  const inline = (text: string): string => screen.visible(text).replaceAll("\n", "<U+000A>");
  const title = (text: string): string => screen.paint("yellow", text, stream);
  const block = (text: string): string[] =>
    screen
      .visible(text)
      .split("\n")
      .map((line) => `    | ${line}`);
  const field = ([name, value]: [string, Json]): string[] =>
    typeof value === "string" && (name === "code" || value.includes("\n"))
      ? [`  ${inline(name)}:`, ...block(value)]
      : [`  ${inline(name)}: ${inline(JSON.stringify(value))}`];

  if (request.kind === "question") {
    const lines = screen.plain(request.question).split("\n");
    return [
      title(request.handOver ? "Handed over. What you answer is the run's answer:" : "The agent asks:"),
      ...(request.conversation ?? []).flatMap(({ role, text }) => [`  ${role}:`, ...block(text)]),
      ...lines.map((line) => `  ${line}`),
    ].join("\n");
  }
  const tool = inline(request.tool);
  const fields = isRecord(request.input) ? Object.entries(request.input) : [["input", request.input]];
  const input = (fields as [string, Json][]).flatMap(field);
  const why = request.reason ? [`Why: ${inline(request.reason)}`] : [];
  if (request.kind === "approval") {
    const expiry = request.expiresAt < Date.UTC(9999, 0) ? ` (until ${moment(request.expiresAt)})` : "";
    const need = request.approver ? "its user's confirmation" : "approval";
    const summary = request.summary ? [`  ${inline(request.summary)}`] : [];
    // The command's own user knows what they wrote.
    const isOthers = request.requester !== HOST_IDENTITY.user && request.messages?.length > 0;
    const said = isOthers ? [`${inline(request.requester)} wrote:`, ...request.messages.flatMap(block)] : [];
    return [title(`${tool} needs ${need}${expiry}`), ...summary, ...input, ...why, ...said].join("\n");
  }
  const { late, idempotencyKey } = request;
  return [
    title(`${tool} was interrupted, and whether it took effect is unknown`),
    ...input,
    ...why,
    `Look for it in the service that it calls. Its idempotency key: ${inline(idempotencyKey)}`,
    ...(late
      ? [
          `It returned late, which shows that it ${late.happened ? "happened" : "did not happen"}:`,
          ...block(late.output),
        ]
      : []),
  ].join("\n");
}
