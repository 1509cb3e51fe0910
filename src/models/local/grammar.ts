import type { GbnfJsonSchema } from "node-llama-cpp";
import { isRecord, type JsonObject } from "../../core/json.js";

/** Past these limits a value may be any JSON, so a recursive schema still gives a small grammar. */
const MAX_DEPTH = 8;
const MAX_NODES = 2_000;
/** Three optional properties can be written in 16 ways, and four in 65. */
const MAX_SPELT_OUT = 3;
/** Keywords by which an object may need properties that it does not list. */
const MORE_PROPERTIES = [
  "additionalProperties",
  "patternProperties",
  "allOf",
  "anyOf",
  "oneOf",
  "if",
  "dependentSchemas",
];

const ANY_OBJECT: GbnfJsonSchema = { type: "object", additionalProperties: true };
const ANY: GbnfJsonSchema = {
  oneOf: [{ type: "string" }, { type: ["number", "boolean", "null"] }, { type: "array" }, ANY_OBJECT],
};

type Schema = Record<string, unknown>;
type ObjectSchema = { type: "object"; properties: Record<string, GbnfJsonSchema> };
type Property = [name: string, schema: GbnfJsonSchema];

/**
 * A tool's JSON Schema in the dialect from which node-llama-cpp builds a grammar. It admits every input that the
 * schema describes, with the required properties first. What it cannot say is left to validation, before the tool runs.
 */
export function grammarSchema(root: JsonObject): GbnfJsonSchema {
  let nodes = 0;

  function convert(schema: unknown, depth: number): GbnfJsonSchema {
    if (++nodes > MAX_NODES || depth > MAX_DEPTH || !isRecord(schema)) return ANY;
    if (typeof schema.$ref === "string") return convert(lookUp(root, schema.$ref), depth + 1);

    const values = "const" in schema ? [schema.const] : schema.enum;
    if (Array.isArray(values) && values.length > 0 && values.every(isLiteral)) return { enum: values };

    const choices = schema.anyOf ?? schema.oneOf;
    if (Array.isArray(choices) && choices.length > 0 && schema.properties === undefined) {
      return { oneOf: choices.map((choice: unknown) => convert(choice, depth + 1)) };
    }
    if (!Array.isArray(schema.type)) return ofType(schema.type, schema, depth);
    return schema.type.length > 0 ? { oneOf: schema.type.map((type: unknown) => ofType(type, schema, depth)) } : ANY;
  }

  function ofType(type: unknown, schema: Schema, depth: number): GbnfJsonSchema {
    if (type === "object") return object(schema, depth);
    if (type === "array") {
      return isRecord(schema.items) && !schema.prefixItems
        ? { type, items: convert(schema.items, depth + 1) }
        : { type };
    }
    if (type === "string") return { type };
    return type === "number" || type === "integer" || type === "boolean" || type === "null" ? { type } : ANY;
  }

  /**
   * The dialect requires every property that it lists. So a tool's few optional ones are spelt out in each order,
   * and where they are many or nested they are admitted as additional ones, under any name.
   */
  function object(schema: Schema, depth: number): GbnfJsonSchema {
    const listed = isRecord(schema.properties) ? schema.properties : {};
    const required = Array.isArray(schema.required) ? schema.required.filter((name) => typeof name === "string") : [];
    const names = [...new Set([...Object.keys(listed), ...required])];
    const optional = names.filter((name) => !required.includes(name));
    const entry = (name: string): Property => [name, convert(listed[name], depth + 1)];
    const fixed = names.filter((name) => required.includes(name)).map(entry);
    const having = (more: Property[]): ObjectSchema => ({
      type: "object",
      properties: Object.fromEntries([...fixed, ...more]),
    });

    const isMap = schema.properties === undefined && schema.additionalProperties !== false;
    if (isMap || MORE_PROPERTIES.some((keyword) => schema[keyword]))
      return { ...having([]), additionalProperties: true };
    if (optional.length === 0) return having([]);
    if (depth === 0 && optional.length <= MAX_SPELT_OUT) return { oneOf: selections(optional.map(entry)).map(having) };
    return { ...having([]), additionalProperties: true, maxProperties: names.length };
  }

  const converted = convert({ type: "object", ...root }, 0);
  return converted === ANY ? ANY_OBJECT : converted;
}

/** Every choice of the items, in every order. */
function selections<Item>(items: Item[]): Item[][] {
  return [[], ...items.flatMap((item, at) => selections(items.toSpliced(at, 1)).map((rest) => [item, ...rest]))];
}

function isLiteral(value: unknown): value is string | number | boolean | null {
  return value === null || typeof value !== "object";
}

function lookUp(root: JsonObject, ref: string): unknown {
  const [start, ...steps] = ref.split("/");
  let found: unknown = start === "#" ? root : undefined;
  for (const step of steps) {
    found = isRecord(found) ? found[step.replaceAll("~1", "/").replaceAll("~0", "~")] : undefined;
  }
  return found;
}
