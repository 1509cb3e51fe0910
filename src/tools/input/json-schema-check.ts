import {
  compileSchema,
  draft04,
  draft06,
  draft07,
  draft2019,
  draft2020,
  extendDraft,
  type JsonError,
  type Keyword,
  settings,
  type SchemaNode as Validator,
} from "json-schema-library";
import { canonicalJson, isRecord, type Json } from "../../core/json.js";
import { mapSchema, modernNode, readPattern, type SchemaNode } from "../../core/json-schema.js";
import { measureJson } from "../../core/json-size.js";
import { clip } from "../../core/text.js";
import { withinCpuLimit } from "./cpu-limit.js";

const MAX_PROBLEMS = 20;
const MAX_PROBLEM_CHARS = 500;
/** A pattern such as `^(\w+ ?)*$` can take years over one sentence, and the schema may be another party's. */
const PATTERN_CPU_MS = 100;
/** What the rest of the check may add for each value. */
const VALUE_CPU_MS = 0.03;
const TOO_SLOW = "arguments: A text takes too long to match against its pattern. Send a shorter one that fits it.";
const EARLIER_DRAFT = /draft-0[467]|2019-09/;

// By default the library lets a key named `_id` pass `additionalProperties`.
settings.propertyBlacklist = [];

/** The library's own compares every pair of items. */
const UNIQUE_ITEMS: Keyword = {
  id: "uniqueItems",
  keyword: "uniqueItems",
  addValidate: ({ schema }) => schema.uniqueItems === true,
  validate({ node, data, pointer }) {
    if (!Array.isArray(data) || new Set(data.map(canonicalJson)).size === data.length) return undefined;
    return node.createError("unique-items-error", { pointer, schema: node.schema, value: undefined });
  },
};

/** The library's own minds the order of an object's keys. */
const ENUM: Keyword = {
  id: "enum",
  keyword: "enum",
  addValidate: ({ schema }) => Array.isArray(schema.enum),
  validate({ node, data, pointer }) {
    const values: Json[] = node.schema.enum;
    const text = typeof data === "object" ? canonicalJson(data as Json) : undefined;
    if (values.some((value) => (text ? canonicalJson(value) === text : value === data))) return undefined;
    return node.createError("enum-error", { pointer, schema: node.schema, value: data, values });
  },
};

/** In place of the library's wording, where that misleads or says too little. */
const ERRORS = {
  "required-property-error": 'The required property "{{key}}" is missing',
  "no-additional-properties-error": 'There is no property "{{property}}"',
  "exclusive-minimum-error": "Must be above {{minimum}}",
  "exclusive-maximum-error": "Must be below {{maximum}}",
  "unique-items-error": "The items must differ from each other",
  "ref-error": "The tool's schema refers to {{ref}}, which is not part of it. Nothing is fetched",
};

/** The last is the default. */
const DRAFTS = [draft04, draft06, draft07, draft2019, draft2020].map((draft) =>
  extendDraft(draft, { keywords: [UNIQUE_ITEMS, ENUM], errors: ERRORS }),
);

/** Gives a function that lists a value's problems. `format` is a note, as the standard has it. The library has no I/O. */
export async function jsonSchemaCheck(schema: SchemaNode): Promise<(value: unknown) => string[]> {
  const isModern = !EARLIER_DRAFT.test(String(schema.$schema));
  let [usesMetaSchema, hasPatterns] = [false, false];
  const prepared = mapSchema(schema, (node) => {
    usesMetaSchema ||= String(node.$ref).includes("//json-schema.org/");
    hasPatterns ||= "pattern" in node || "patternProperties" in node;
    return withReadablePatterns(isModern ? modernNode(node) : node);
  });
  const validator = compileSchema(prepared, { drafts: DRAFTS, formatAssertion: false });
  if (usesMetaSchema) await addMetaSchemas(validator);
  const check = (value: unknown): string[] => validator.validate(value).errors.slice(0, MAX_PROBLEMS).map(describe);
  if (!hasPatterns) return check;
  return (value) => {
    const { values } = measureJson(JSON.stringify(value) ?? "");
    return withinCpuLimit(PATTERN_CPU_MS + values * VALUE_CPU_MS, () => check(value)) ?? [TOO_SLOW];
  };
}

async function addMetaSchemas(validator: Validator): Promise<void> {
  const { remotes } = await import("json-schema-library/remotes");
  for (const remote of structuredClone(remotes)) validator.addRemoteSchema(remote.$id ?? remote.id, remote);
}

function withReadablePatterns(node: SchemaNode): SchemaNode {
  const read = (pattern: string): string => {
    const found = readPattern(pattern);
    if (!found) throw new Error(`its schema has the pattern ${pattern}, which is no regular expression of JavaScript`);
    if (found.flags !== "u") node.regexFlags = found.flags;
    return found.source === pattern.replaceAll("/", "\\/") ? pattern : found.source;
  };
  if (typeof node.pattern === "string") node.pattern = read(node.pattern);
  if (isRecord(node.patternProperties)) {
    const entries = Object.entries(node.patternProperties);
    node.patternProperties = Object.fromEntries(entries.map(([pattern, child]) => [read(pattern), child]));
  }
  return node;
}

function describe({ data, message }: JsonError): string {
  const place = data.pointer.slice(2).replaceAll("/", ".") || "arguments";
  return clip(`${place}: ${message.replace(/ (?:in|at) `#[^`]*`/, "")}`, MAX_PROBLEM_CHARS);
}
