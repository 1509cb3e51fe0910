import { isRecord, type Json, type JsonObject } from "../../../core/json.js";

export interface Choice {
  readonly value: Json;
  readonly label: string;
}

export interface Field {
  readonly name: string;
  readonly schema: JsonObject;
  /** The form requires it, and has no default for it. */
  readonly isNeeded: boolean;
  /** Empty where any value of its type will do. */
  readonly choices: readonly Choice[];
}

export function fieldsOf({ properties, required }: JsonObject = {}): Field[] {
  return Object.entries(isRecord(properties) ? properties : {}).map(([name, given]) => {
    const schema = (isRecord(given) ? given : {}) as JsonObject;
    const isNeeded = listOf(required).includes(name) && schema.default === undefined;
    return { name, schema, isNeeded, choices: choicesOf(isRecord(schema.items) ? schema.items : schema) };
  });
}

/** The field that a value without a name is for, if there is no doubt. */
export function soleField(fields: readonly Field[]): Field | undefined {
  const candidates = fields.length === 1 ? fields : fields.filter(({ isNeeded }) => isNeeded);
  return candidates.length === 1 ? candidates[0] : undefined;
}

function choicesOf({ enum: values, enumNames, oneOf, anyOf }: Record<string, unknown>): Choice[] {
  const titled = listOf(oneOf ?? anyOf).flatMap((each) =>
    isRecord(each) && each.const !== undefined
      ? [{ value: each.const as Json, label: String(each.title ?? each.const) }]
      : [],
  );
  return [...titled, ...listOf(values).map((value, at) => ({ value, label: String(listOf(enumNames)[at] ?? value) }))];
}

function listOf(value: unknown): readonly Json[] {
  return Array.isArray(value) ? value : [];
}
