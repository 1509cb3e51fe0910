import { isRecord } from "../../core/json.js";
import { parseArguments } from "./arguments.js";

type Schema = Record<string, unknown>;

const DECIMAL = /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/;
const BOOLEAN = /^(?:true|false)$/i;

/**
 * Converts values whose meaning is plain to the type that a JSON Schema wants: `"3"` for an integer, `"true"`
 * for a boolean, JSON text for a list, null for an absent field. Anything else is left for validation to refuse.
 */
export function coerce(value: unknown, root: Schema): unknown {
  return convert(value, [root], root);
}

function convert(value: unknown, schemas: readonly unknown[], root: Schema): unknown {
  const options = alternatives(schemas, root);
  const types = typesOf(options);
  const converted = accepts(value, types) ? value : retype(value, types);
  if (Array.isArray(converted)) {
    return converted.map((item, index) =>
      convert(
        item,
        options.map((option) => itemSchema(option, index)),
        root,
      ),
    );
  }
  if (!isRecord(converted)) return converted;
  const fields = Object.entries(converted).flatMap(([key, item]): [string, unknown][] => {
    const wanted = options.map((option) => fieldSchema(option, key));
    const isAbsent = item === null && !isRequired(options, key) && !accepts(null, typesOf(alternatives(wanted, root)));
    return isAbsent ? [] : [[key, convert(item, wanted, root)]];
  });
  return Object.fromEntries(fields);
}

/** The schemas themselves, and all that they refer to or combine. */
function alternatives(schemas: readonly unknown[], root: Schema): Schema[] {
  const found = new Set(schemas.filter(isRecord));
  for (const { $ref, anyOf, oneOf, allOf } of found) {
    const target = typeof $ref === "string" ? follow($ref, root) : undefined;
    for (const next of [target, anyOf, oneOf, allOf].flat()) if (isRecord(next)) found.add(next);
  }
  return [...found];
}

function follow(pointer: string, root: Schema): unknown {
  const steps = pointer.split("/").slice(1);
  return steps.reduce<unknown>((node, step) => (isRecord(node) ? node[step] : undefined), root);
}

function typesOf(options: readonly Schema[]): Set<unknown> {
  return new Set(
    options.flatMap(({ type, enum: values }) => type ?? (Array.isArray(values) ? values.map(typeOf) : [])),
  );
}

function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

function accepts(value: unknown, types: ReadonlySet<unknown>): boolean {
  return types.size === 0 || types.has(typeOf(value)) || (types.has("integer") && Number.isInteger(value));
}

function retype(value: unknown, types: ReadonlySet<unknown>): unknown {
  if (Number.isSafeInteger(value) && types.has("string")) return String(value);
  if (typeof value !== "string") return value;
  const text = value.trim();
  if (!DECIMAL.test(text) && !BOOLEAN.test(text) && !/^[[{]/.test(text)) return value;
  const parsed = parseArguments(`{"value":${BOOLEAN.test(text) ? text.toLowerCase() : text}}`);
  return parsed.problem === undefined && accepts(parsed.value.value, types) ? parsed.value.value : value;
}

function itemSchema({ prefixItems, items }: Schema, index: number): unknown {
  const tuple = prefixItems ?? items;
  return (Array.isArray(tuple) ? tuple[index] : undefined) ?? items;
}

function fieldSchema({ properties, additionalProperties }: Schema, key: string): unknown {
  return isRecord(properties) && Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
}

function isRequired(options: readonly Schema[], key: string): boolean {
  return options.some(({ required }) => Array.isArray(required) && required.includes(key));
}
