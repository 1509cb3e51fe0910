import type { GbnfJsonSchema } from "node-llama-cpp";
import { isRecord, type JsonObject } from "../../core/json.js";

/** Past these limits a value may be any JSON, so a recursive schema still gives a small grammar. */
const MAX_DEPTH = 8;
const MAX_NODES = 2_000;

const ANY_OBJECT: GbnfJsonSchema = { type: "object", additionalProperties: true };
const ANY: GbnfJsonSchema = {
  oneOf: [{ type: "string" }, { type: ["number", "boolean", "null"] }, { type: "array" }, ANY_OBJECT],
};

type Schema = Record<string, unknown>;

/**
 * A tool's JSON Schema in the dialect from which node-llama-cpp builds a grammar. It admits every input that the
 * schema does, with the required properties first. What it cannot say is left to validation, before the tool runs.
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

  /** The dialect requires every property that it lists, so the optional ones are admitted as additional ones. */
  function object(schema: Schema, depth: number): GbnfJsonSchema {
    const listed = Object.entries(isRecord(schema.properties) ? schema.properties : {});
    const required: unknown[] = Array.isArray(schema.required) ? schema.required : [];
    const fixed = listed.filter(([name]) => required.includes(name));
    const closed = schema.additionalProperties === false && !schema.patternProperties;
    return {
      type: "object",
      properties: Object.fromEntries(fixed.map(([name, value]) => [name, convert(value, depth + 1)])),
      additionalProperties: !closed || fixed.length < listed.length,
      ...(closed && { maxProperties: listed.length }),
    };
  }

  const converted = convert({ type: "object", ...root }, 0);
  return converted === ANY ? ANY_OBJECT : converted;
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
