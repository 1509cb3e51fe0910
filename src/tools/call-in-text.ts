import { isRecord } from "../core/json.js";

/** How model families open a call in their own markup. A server that fails to parse it passes it on as text. */
const OPENING =
  /<(?:[\w-]{1,20}:)?(?:tool_calls?|tool_use|tool_code|function_calls?|toolcall|TOOLCALL)[ >]|<tools>\s?\{|<function[= ]|<invoke name=|<[|｜] ?(?:tool[▁_]calls?[▁_](?:section_)?begin|DSML|FunctionCallBegin|python_tag|python_start|action_start|tool_call)|\[TOOL_(?:CALLS?|REQUEST)\]|\bto=functions\.|\bfunctools\[|✿FUNCTION✿/;
/** Forms with no markup of their own. The group is the name, which must be a tool's. */
const PLAIN_FORMS: readonly RegExp[] = [
  /(?:^|\n)Action: ?([\w.-]{1,64}) ?\r?\nAction Input:/,
  /^\[([\w.-]{1,64})\(.*\)\]$/s,
  /^<([\w.-]{1,64})>\s*[<{].*<\/\1>$/s,
  /(?:^|\n)```tool_code\s(?:print\()?(?:default_api\.)?([\w.-]{1,64})\([^`]*```$/,
];
const ENDING = /[>}\]]$/;
const QUOTED = /```[^`]*```|`[^`\n]*`|^ {0,3}>.*/gm;
const LAST_FENCE = /```[\w-]{0,20}\s([^`]*)```$/;
const INTENT = /\b(?:let me|let's|i(?:'ll| will| am going to| need to))\b|我[将来会先]|让我|现在调用/i;
const ASKS_FOR_EXAMPLE = /example|示例|例子|举例/i;
const NAME_KEYS: readonly string[] = ["name", "tool", "tool_name", "action", "function"];
const INPUT_KEYS: readonly string[] = ["arguments", "parameters", "args", "input", "action_input", "tool_input"];
/** A call's name stands near the start of its markup. */
const NAME_WITHIN_CHARS = 300;

/**
 * Whether a reply without calls is a call that arrived as text, and not an answer. An answer may quote such markup:
 * as code, within a sentence, or because `request`, the user's input, asks about it.
 */
export function isCallInText(reply: string, request: string, isTool: (name: string) => boolean): boolean {
  const text = reply.trim();
  const [fence, fenced = ""] = (text.endsWith("```") && LAST_FENCE.exec(text)) || [];
  if (fence) {
    const lead = text.slice(0, -fence.length);
    const isMeant = lead === "" ? !ASKS_FOR_EXAMPLE.test(request) : INTENT.test(lead);
    if (isMeant && !OPENING.test(request) && isCallInText(fenced, request, isTool)) return true;
  }
  return hasMarkup(text, request, isTool) || endsInJsonCall(text, isTool) || hasPlainForm(text, request, isTool);
}

function hasPlainForm(text: string, request: string, isTool: (name: string) => boolean): boolean {
  const plain = text.replace(QUOTED, (quoted) => (quoted.startsWith("```tool_code") ? quoted : "")).trim();
  return PLAIN_FORMS.some((form) => {
    const { 1: name, index } = form.exec(plain) ?? { 1: undefined, index: 0 };
    if (name === undefined || !isTool(name) || ASKS_FOR_EXAMPLE.test(request) || form.test(request)) return false;
    const lead = plain.slice(0, index).trimEnd();
    return !/[:：]$/.test(lead) || INTENT.test(lead);
  });
}

function hasMarkup(text: string, request: string, isTool: (name: string) => boolean): boolean {
  if (!OPENING.test(text)) return false;
  const plain = text.replace(QUOTED, "").trim();
  const { index } = OPENING.exec(plain) ?? {};
  if (index === undefined) return false;
  const lead = plain.slice(0, index);
  const endsReply = ENDING.test(plain);
  if (OPENING.test(request)) return endsReply && (lead === "" || INTENT.test(lead));
  const startsLine = lead.slice(lead.lastIndexOf("\n") + 1).trim() === "";
  const namesTool = (plain.slice(index, index + NAME_WITHIN_CHARS).match(/[\w-]+/g) ?? []).some(isTool);
  return Number(startsLine) + Number(endsReply) + Number(namesTool) >= 2;
}

function endsInJsonCall(text: string, isTool: (name: string) => boolean): boolean {
  if (!/[}\]]$/.test(text)) return false;
  const at = text.search(/\{|\[\s?\{|\[\n/);
  const lead = text.slice(0, at);
  const standsAlone = lead === "" || (lead.endsWith("\n") && !/[:：]$/.test(lead.trimEnd()));
  if (at === -1 || !(standsAlone || INTENT.test(lead))) return false;
  // Several calls may stand one on each line.
  return [text.slice(at), text.slice(text.lastIndexOf("\n") + 1)].some((json) => {
    try {
      return isCall(JSON.parse(json), isTool);
    } catch {
      return false;
    }
  });
}

function isCall(value: unknown, isTool: (name: string) => boolean): boolean {
  const [first] = [
    isRecord(value) ? (value.tool_calls ?? value.tool_call ?? value.function_call ?? value) : value,
  ].flat();
  const call = isRecord(first) && isRecord(first.function) ? first.function : first;
  return (
    isRecord(call) &&
    NAME_KEYS.some((key) => typeof call[key] === "string" && isTool(call[key].replace(/^functions\./, ""))) &&
    INPUT_KEYS.some((key) => key in call) &&
    !("description" in call)
  );
}
