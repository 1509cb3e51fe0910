import { isRecord } from "./json.js";

export type SchemaNode = Record<string, unknown>;

/** The keywords, of every draft, that hold a schema or a list of them. */
const HOLD_SCHEMAS = new Set(
  `items prefixItems additionalItems unevaluatedItems contains additionalProperties unevaluatedProperties
  propertyNames allOf anyOf oneOf not if then else`.split(/\s+/),
);
/** Those that hold schemas by name. */
const HOLD_TABLES = new Set("properties patternProperties dependentSchemas dependencies $defs definitions".split(" "));

const SYNTAX = "^$\\.*+?()[]{}|/";
const ANCHORS: Readonly<Record<string, string>> = { A: "^", Z: "$", z: "$" };

/** A copy of `node` with `change` applied to each schema directly inside it. Data, such as a `default`, is not one. */
export function mapChildren(node: SchemaNode, change: (child: SchemaNode) => unknown): SchemaNode {
  const one = (value: unknown): unknown => (isRecord(value) ? change(value) : value);
  const entries = Object.entries(node).map(([keyword, value]) => {
    if (HOLD_SCHEMAS.has(keyword)) return [keyword, Array.isArray(value) ? value.map(one) : one(value)];
    if (!HOLD_TABLES.has(keyword) || !isRecord(value)) return [keyword, value];
    return [keyword, Object.fromEntries(Object.entries(value).map(([name, child]) => [name, one(child)]))];
  });
  return Object.fromEntries(entries);
}

/** Applies `change` to every schema, from the inside out. It gets a copy, which it may alter. */
export function mapSchema(node: SchemaNode, change: (node: SchemaNode) => SchemaNode): SchemaNode {
  return change(mapChildren(node, (child) => mapSchema(child, change)));
}

/** What a reference within the document names, by pointer or by anchor. */
export function resolveRef(ref: unknown, root: SchemaNode): unknown {
  if (typeof ref !== "string" || !ref.startsWith("#")) return undefined;
  if (ref === "#" || ref.startsWith("#/")) {
    return ref
      .split("/")
      .slice(1)
      .reduce<unknown>((node, step) => (node as SchemaNode | undefined)?.[pointerStep(step)], root);
  }
  const nodes = [root];
  for (const node of nodes) {
    if (node.$id === ref || node.$anchor === ref.slice(1) || node.$dynamicAnchor === ref.slice(1)) return node;
    mapChildren(node, (child) => nodes.push(child));
  }
  return undefined;
}

function pointerStep(step: string): string {
  let name = step;
  try {
    name = decodeURIComponent(step);
  } catch {
    // A percent sign that stands for itself.
  }
  return name.replaceAll("~1", "/").replaceAll("~0", "~");
}

/** The schemas themselves, and all that they refer to or combine. */
export function alternatives(schemas: readonly unknown[], root: SchemaNode): SchemaNode[] {
  const found = new Set(schemas.filter(isRecord));
  for (const { $ref, $dynamicRef, anyOf, oneOf, allOf } of found) {
    for (const next of [resolveRef($ref ?? $dynamicRef, root), anyOf, oneOf, allOf].flat()) {
      if (isRecord(next)) found.add(next);
    }
  }
  return [...found];
}

/** Respells the tuples and the exclusive bounds of earlier drafts as draft 2020-12 has them. */
export function modernNode(node: SchemaNode): SchemaNode {
  const modern = { ...node };
  if (Array.isArray(node.items)) {
    modern.prefixItems = node.items;
    if (node.additionalItems === undefined) delete modern.items;
    else modern.items = node.additionalItems;
    delete modern.additionalItems;
  }
  for (const [flag, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (typeof node[flag] !== "boolean") continue;
    delete modern[flag];
    if (!node[flag] || node[bound] === undefined) continue;
    modern[flag] = node[bound];
    delete modern[bound];
  }
  return modern;
}

/**
 * A `pattern` as its author meant it. Many are written for Python, Go or JavaScript without the `u` flag, and have
 * a needless escape, a leading `(?i)` or `\A`. Gives nothing for one that JavaScript cannot read or would misread.
 */
export function readPattern(pattern: string): RegExp | undefined {
  const strict = compile(pattern, "u");
  if (strict) return strict;
  const [, flags = "", body = ""] = /^(?:\(\?([ims]+)\))?(.*)$/s.exec(pattern) ?? [];
  if (/\[:\w+:\]/.test(body)) return undefined;
  const source = body.replace(/\\(.)|\(\?P</gs, (all, escaped: string | undefined) => {
    if (escaped === undefined) return "(?<";
    if (/[A-Za-z\d]/.test(escaped) || SYNTAX.includes(escaped)) return ANCHORS[escaped] ?? all;
    return `\\u${escaped.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
  // Without the `u` flag, an escape that JavaScript does not know stands for its letter.
  const isMisread = /\\(?![bBcdDfknrsStvwW]|x[\da-fA-F]|u[\da-fA-F])[A-Za-z]/.test(source.replaceAll("\\\\", ""));
  return compile(source, `${flags}u`) ?? (isMisread ? undefined : compile(source, flags));
}

function compile(source: string, flags: string): RegExp | undefined {
  try {
    return new RegExp(source, flags);
  } catch {
    return undefined;
  }
}
