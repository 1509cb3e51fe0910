import { changedFields, isRecord, type Json, type JsonObject } from "../../../src/core/json.js";

/** What a person has typed, by the name of the field. */
export type Typed = ReadonlyMap<string, string>;

function fieldOf(input: Json, name: string): Json | undefined {
  return isRecord(input) && Object.hasOwn(input, name) ? (input as JsonObject)[name] : undefined;
}

/** Text is edited as it is, and any other value as JSON. */
export function fieldText(input: Json, name: string): string {
  const value = fieldOf(input, name);
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/** The fields that the typing changes, and the names of those that cannot be read. */
export function readEdits(input: Json, typed: Typed): { changes: JsonObject; unreadable: string[] } {
  const values: [string, Json][] = [];
  const unreadable: string[] = [];
  for (const [name, text] of typed) {
    if (text === fieldText(input, name)) continue;
    const old = fieldOf(input, name);
    const value = typeof old === "string" ? text : parsed(text);
    if (value !== undefined) values.push([name, value]);
    // A field without a value does not show its type, and may be text.
    else if (old === undefined || old === null) values.push([name, text]);
    else unreadable.push(name);
  }
  return { changes: changedFields(input, Object.fromEntries(values)), unreadable };
}

/** Nothing for a number that would not be sent as it was typed. */
function parsed(text: string): Json | undefined {
  try {
    return JSON.parse(text, (_name: string, value: unknown) => {
      if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) throw new RangeError(text);
      return value;
    });
  } catch {
    return undefined;
  }
}
