import * as z from "zod/mini";
import { isRecord, type Json, type JsonObject } from "../../../core/json.js";
import { parseKeepingDigits } from "../../../core/large-integers.js";
import { escapeRegExp, head } from "../../../core/text.js";
import { jsonSchemaCheck } from "../../../tools/input/json-schema-check.js";
import type { Elicitation, Reply } from "./elicitation.js";
import { type Field, fieldsOf, soleField } from "./fields.js";

const YES = /^(y|yes|true|ok|okay|done|accept|confirm|是|是的|好|好的|同意|确认|完成)$/;
const NO = /^(n|no|false|否|不|不是)$/;
const DECLINE = /^(decline|拒绝)$/;
const CANCEL = /^(cancel|取消)$/;
const NUMBER = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/;
const MAX_QUOTED_CHARS = 60;

/** The formats that a form may ask for. The check of a schema takes a format as a note only. */
const FORMATS: ReadonlyMap<unknown, readonly [z.ZodMiniType, string]> = new Map<unknown, [z.ZodMiniType, string]>([
  ["email", [z.email({ pattern: z.regexes.unicodeEmail }), "an email address"]],
  ["uri", [z.url(), "a URL"]],
  ["date", [z.iso.date(), "a date such as 2030-01-31"]],
  ["date-time", [z.iso.datetime({ offset: true }), "a time such as 2030-01-31T09:00:00+08:00"]],
]);

/** Turns what a user wrote into the reply to a server. Gives a text, which says what is wrong, where it does not fit. */
export async function readAnswer({ form }: Elicitation, text: string): Promise<Reply | string> {
  const word = plain(text);
  const fields = fieldsOf(form);
  const sole = soleField(fields);
  if (!word) return "It is empty.";
  const isChoice = sole !== undefined && choose(sole, text) !== undefined;
  // Taken for the text of a field, a "no" would tell the server to go ahead.
  const isValue = isChoice || sole?.schema.type === "boolean";
  if (!isChoice && CANCEL.test(word)) return { action: "cancel" };
  if ((!isChoice && DECLINE.test(word)) || (!isValue && NO.test(word))) return { action: "decline" };
  const takesDefaults = !isValue && !sole?.isNeeded && YES.test(word);
  if (!form || (fields.length === 0 && !takesDefaults && word !== "{}")) {
    return takesDefaults ? { action: "accept" } : "It is neither yes nor no.";
  }
  const given = takesDefaults ? [] : pairsIn(text.trim(), fields);
  if (typeof given === "string") return given;
  const values = new Map<string, Json>();
  for (const [name, value] of given) {
    const field = fieldNamed(fields, name);
    if (!field) return `There is no field ${JSON.stringify(head(name, MAX_QUOTED_CHARS))}.`;
    if (values.has(field.name)) return `It has ${field.name} twice.`;
    if (value !== null && value !== "") values.set(field.name, typeof value === "string" ? read(field, value) : value);
  }
  for (const { name, schema } of fields) {
    if (!values.has(name) && schema.default !== undefined && schema.default !== null) values.set(name, schema.default);
  }
  const content: JsonObject = Object.fromEntries(values);
  const problems = [...(await jsonSchemaCheck(form))(content), ...fields.flatMap((each) => misformed(each, values))];
  return problems.length > 0 ? `${problems.join("; ").replaceAll("arguments: ", "")}.` : { action: "accept", content };
}

/** A JSON object, `name: value` for each field, or the value of the sole field. */
function pairsIn(text: string, fields: readonly Field[]): [string, Json][] | string {
  const sole = soleField(fields);
  const json = text.startsWith("{") ? objectIn(text) : undefined;
  if (json && (!sole || Object.keys(json).some((name) => fieldNamed(fields, name)))) return Object.entries(json);
  if (text.startsWith("{") && sole?.schema.type !== "string") return "It is no JSON object with these fields.";
  const names = fields.flatMap(namesOf).map(escapeRegExp).join("|");
  // A comma may be part of a value, so it ends one only before a field's name.
  const separator = new RegExp(`[\\r\\n;；]|[,，](?=\\s*(?:${names})\\s*[:：=])`, "i");
  const pairs = (fields.length === 1 ? [text] : text.split(separator))
    .filter((part) => part.trim())
    .map((part): [string, string] | undefined => {
      const at = part.search(/[:：=]/);
      return at < 0 ? undefined : [part.slice(0, at).trim(), part.slice(at + 1).trim()];
    });
  if (sole && !pairs.some((pair) => pair && fieldNamed(fields, pair[0]))) return [[sole.name, text]];
  return pairs.every((pair) => pair !== undefined) ? pairs : "Each value needs the name of its field before it.";
}

function objectIn(text: string): JsonObject | undefined {
  try {
    const value = parseKeepingDigits(text);
    return isRecord(value) ? (value as JsonObject) : undefined;
  } catch {
    return undefined;
  }
}

function namesOf({ name, schema: { title } }: Field): string[] {
  return typeof title === "string" && title ? [name, title] : [name];
}

function fieldNamed(fields: readonly Field[], given: string): Field | undefined {
  const alike = (field: Field): boolean => namesOf(field).some((name) => plain(name) === plain(given));
  return fields.find(({ name }) => name === given) ?? fields.find(alike);
}

/** Text that is no value of the field's type stays as it is, for the check to name. */
function read(field: Field, text: string): Json {
  const { type } = field.schema;
  const word = plain(text);
  if (type === "array") {
    const items = choose(field, text) === undefined ? text.split(/[,，、]/).filter((item) => item.trim()) : [text];
    return items.map((item) => choose(field, item) ?? item.trim());
  }
  if (type === "boolean") return YES.test(word) || (NO.test(word) ? false : text);
  if (type !== "number" && type !== "integer") return choose(field, text) ?? text;
  return NUMBER.test(word) && Math.abs(Number(word)) <= Number.MAX_SAFE_INTEGER ? Number(word) : text;
}

function choose({ choices }: Field, text: string): Json | undefined {
  const word = plain(text);
  const chosen =
    choices.find(({ value }) => value === text.trim()) ??
    choices.find(({ label }) => plain(label) === word) ??
    choices.find(({ value }) => plain(String(value)) === word);
  return chosen?.value;
}

function misformed({ name, schema }: Field, values: ReadonlyMap<string, Json>): string[] {
  const [format, what] = FORMATS.get(schema.format) ?? [];
  return format && values.has(name) && !format.safeParse(values.get(name)).success ? [`${name}: Must be ${what}`] : [];
}

/** A Chinese input method may give full-width letters and digits. */
function plain(text: string): string {
  return text
    .normalize("NFKC")
    .trim()
    .toLowerCase()
    .replace(/[.!。]$/, "");
}
