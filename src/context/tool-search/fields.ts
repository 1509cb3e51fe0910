import { isRecord } from "../../core/json.js";
import type { ToolSpec } from "../../core/model.js";

export type Field = "name" | "description" | "parameterNames" | "parameterNotes" | "values";

/** What lies past these limits is left out of the index. The tool can still be found by the rest. */
const MAX_FIELD_LENGTH = 20_000;
const MAX_SCHEMA_NODES = 2000;

const SCHEMA_LISTS = ["items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"];

function strings(...values: unknown[]): string[] {
  return values.flat().filter((value) => typeof value === "string");
}

/** The text of a tool, by where it stands. Outer parameters come before nested ones. */
export function fieldsOf({ name, description, parameters }: ToolSpec): Record<Field, string> {
  const names: string[][] = [];
  const notes: string[][] = [];
  const values: string[][] = [];
  const schemas = new Set<unknown>([parameters]);
  let visited = 0;
  for (const schema of schemas) {
    if (++visited > MAX_SCHEMA_NODES) break;
    if (!isRecord(schema)) continue;
    if (isRecord(schema.properties)) names.push(Object.keys(schema.properties));
    notes.push(strings(schema.title, schema.description, schema.format, schema.examples));
    values.push(strings(schema.enum, schema.const));
    const named = [schema.properties, schema.$defs, schema.definitions].filter(isRecord).flatMap(Object.values);
    for (const child of [...named, ...SCHEMA_LISTS.flatMap((key) => schema[key])]) schemas.add(child);
  }
  const text = (parts: string[][]): string => parts.flat().join("\n").slice(0, MAX_FIELD_LENGTH);
  return {
    name: text([[name]]),
    description: text([[description]]),
    parameterNames: text(names),
    parameterNotes: text(notes),
    values: text(values),
  };
}
