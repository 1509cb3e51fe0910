import { isRecord, type JsonObject } from "../../core/json.js";
import {
  alternatives,
  mapChildren,
  mapSchema,
  modernNode,
  resolveRef,
  type SchemaNode,
} from "../../core/json-schema.js";
import type { ToolSpec } from "../../core/model.js";

/**
 * How much of JSON Schema a provider takes, from most to least. A rule that a form lacks is told in words, and the
 * runtime still checks the input against the tool's own schema.
 * - `standard`: draft 2020-12, without what OpenAI, Anthropic or DeepSeek refuse.
 * - `plain`: the subset of OpenAPI that Gemini takes and Ollama shows to its model, with no references.
 * - `outline`: only the names and simple types of the arguments.
 */
export const SCHEMA_FORMS = ["standard", "plain", "outline"] as const;
export type SchemaForm = (typeof SCHEMA_FORMS)[number];

const TYPES: readonly unknown[] = ["string", "number", "integer", "boolean", "array", "object", "null"];
const NOT_AT_TOP = ["anyOf", "oneOf", "allOf", "enum", "const", "not", "if", "then", "else"];
/** Lookaround, back references and escapes that the engines of some providers lack. */
const UNPORTABLE_PATTERN = /\(\?[^:]|\\[^dDwWsSbBnrtx^$\\.*+?()[\]{}|/-]|\[\^?\]/;
const PLAIN_KEYWORDS = new Set(
  "type description nullable enum properties required items anyOf minimum maximum minItems maxItems".split(" "),
);
/** They say nothing that a model needs. */
const UNTOLD = /^(\$|x-|definitions$|title$|additionalProperties$|readOnly$|writeOnly$)/;
/** References that each name several others grow exponentially when written out. */
const MAX_INLINED = 500;

export function inForm(tool: ToolSpec, form: SchemaForm): ToolSpec {
  const { schema, rule } = withPlainTop(tool.parameters);
  const standard = standardSchema(schema);
  const told = form === "outline" ? tool.parameters : rule;
  const parameters =
    form === "standard" ? standard : form === "plain" ? plainSchema(standard) : outlineSchema(standard);
  const description = tool.description + (told ? `\nThe input must also match: ${JSON.stringify(told)}` : "");
  return { ...tool, description, parameters: parameters as JsonObject };
}

/** The top must be one object. It shows the arguments of all its alternatives, and `rule` says how they go together. */
function withPlainTop(root: SchemaNode): { schema: SchemaNode; rule: SchemaNode | undefined } {
  const fields = new Map<string, Map<string, unknown>>();
  for (const { properties } of alternatives([root], root)) {
    for (const [name, field] of Object.entries(isRecord(properties) ? properties : {})) {
      fields.set(name, (fields.get(name) ?? new Map()).set(JSON.stringify(field), field));
    }
  }
  const properties = Object.fromEntries(
    [...fields].map(([name, kinds]) => [
      name,
      kinds.size > 1 ? { anyOf: [...kinds.values()] } : [...kinds.values()][0],
    ]),
  );
  const { $ref, ...entries } = root;
  const target = resolveRef($ref, root);
  const required = [root.required, isRecord(target) && target.required].filter(Array.isArray).flat();
  const rules = Object.entries({ ...(isRecord(target) && target), ...entries }).filter(([key]) =>
    NOT_AT_TOP.includes(key),
  );
  const rest = Object.fromEntries(Object.entries(entries).filter(([key]) => !NOT_AT_TOP.includes(key)));
  return {
    schema: { ...rest, type: "object", properties, ...(required.length > 0 && { required }) },
    rule: rules.length > 0 ? Object.fromEntries(rules) : undefined,
  };
}

function standardSchema(root: SchemaNode): SchemaNode {
  const respelt = mapSchema(root, (node) => standardNode(modernNode(node)));
  return mapSchema(respelt, (node) => {
    const ref = node.$ref ?? node.$dynamicRef;
    if (ref === undefined) return node;
    const { $ref, $dynamicRef, ...rest } = node;
    const target = resolveRef(ref, respelt);
    if (!isRecord(target)) return rest;
    // Providers follow pointers only. What an anchor names may contain the reference itself, so it is not written out.
    return /^#(\/|$)/.test(String(ref)) ? { ...rest, $ref: ref } : { ...outlineNode(target), ...rest };
  });
}

function standardNode(node: SchemaNode): SchemaNode {
  const types = [node.type ?? []].flat();
  if (typeof node.description !== "string") delete node.description;
  if (!types.every((type) => TYPES.includes(type))) describeKeyword(node, "type");
  if (Array.isArray(node.required)) node.required = [...new Set(node.required)];
  else delete node.required;
  if (node.items === false && Array.isArray(node.prefixItems)) node.maxItems ??= node.prefixItems.length;
  if (types.includes("array") && !isRecord(node.items)) node.items = {};
  if (isRecord(node.properties)) {
    const fields = Object.entries(node.properties).filter(([, field]) => field !== false);
    node.properties = Object.fromEntries(fields.map(([name, field]) => [name, isRecord(field) ? field : {}]));
  }
  if (typeof node.pattern === "string" && !isPortable(node.pattern)) {
    if (node.format) delete node.pattern;
    else describeKeyword(node, "pattern");
  }
  return node;
}

function isPortable(pattern: string): boolean {
  try {
    return !UNPORTABLE_PATTERN.test(new RegExp(pattern, "u").source.replaceAll("\\\\", ""));
  } catch {
    return false;
  }
}

function plainSchema(root: SchemaNode): SchemaNode {
  let inlined = 0;
  function convert({ $ref, allOf, $defs, definitions, ...own }: SchemaNode, above: readonly unknown[]): SchemaNode {
    const parts = [resolveRef($ref, root), allOf].flat().filter(isRecord);
    if (parts.length === 0) return plainNode(mapChildren(own, (child) => convert(child, above)));
    const isRepeat = parts.some((part) => above.includes(part)) || ++inlined > MAX_INLINED;
    return convert([...(isRepeat ? parts.map(outlineNode) : parts), own].reduce(merged), [...above, ...parts]);
  }
  return convert(root, [root]);
}

function merged(first: SchemaNode, second: SchemaNode): SchemaNode {
  const both = { ...first, ...second };
  if (first.properties && second.properties) both.properties = { ...first.properties, ...second.properties };
  if (first.required && second.required) both.required = [...new Set([first.required, second.required].flat())];
  return both;
}

/** Its children are plain already. */
function plainNode({ oneOf, const: constant, prefixItems, ...node }: SchemaNode): SchemaNode {
  if (constant !== undefined) node.enum = [constant];
  if (Array.isArray(prefixItems) && prefixItems.length > 0) node.items = { anyOf: prefixItems };
  const types = [node.type ?? []].flat();
  const given = [node.anyOf ?? oneOf].flat().filter(isRecord);
  const options = (given.length > 0 ? given : types.map((type) => ({ type }))).filter(({ type }) => type !== "null");
  if ([...types, ...given.map(({ type }) => type)].includes("null")) node.nullable = true;
  delete node.anyOf;
  if (options.length > 1 && given.length > 0) node.anyOf = options;
  else if (options.length > 1) describeKeyword(node, "type");
  else if (options.length === 1)
    Object.assign(node, merged(options[0] as SchemaNode, node), { type: options[0]?.type });
  if (Array.isArray(node.enum) && node.enum.every((value) => typeof value === "string")) node.type = "string";
  else describeKeyword(node, "enum");
  // Gemini wants the type of a list's items.
  if (node.type === "array" && Object.keys(node.items ?? {}).length === 0) node.items = { type: "string" };
  if (Array.isArray(node.required)) node.required = node.required.filter((name) => name in Object(node.properties));
  if (node.format) delete node.pattern;
  for (const keyword of Object.keys(node)) {
    if (UNTOLD.test(keyword)) delete node[keyword];
    else if (!PLAIN_KEYWORDS.has(keyword)) describeKeyword(node, keyword);
  }
  return node;
}

/** A list or an object is asked for as JSON text, which the runtime reads. */
function outlineSchema({ properties, required }: SchemaNode): SchemaNode {
  const fields = Object.entries(properties as Record<string, SchemaNode>).map(([name, { type }]) => {
    const isSimple = ["string", "number", "integer", "boolean"].includes(type as string);
    return [name, isSimple ? { type } : { type: "string", description: "Write a list or an object as JSON text." }];
  });
  const names = Array.isArray(required) ? required.filter((name) => name in Object(properties)) : [];
  return { type: "object", properties: Object.fromEntries(fields), ...(names.length > 0 && { required: names }) };
}

function outlineNode({ type, description }: SchemaNode): SchemaNode {
  return { ...(type !== undefined && { type }), ...(type === "array" && { items: {} }), description };
}

/** Moves a keyword into the description. */
function describeKeyword(node: SchemaNode, keyword: string): void {
  if (node[keyword] === undefined) return;
  node.description = `${node.description ?? ""} (${keyword}: ${JSON.stringify(node[keyword])})`.trim();
  delete node[keyword];
}
