import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../core/json.js";
import { alternatives, type SchemaNode } from "../../core/json-schema.js";
import { similarity } from "../../core/similarity.js";
import { head } from "../../core/text.js";
import { fieldSchemas, itemSchemas } from "./coerce.js";

const MAX_EXAMINED = 10;
const MAX_NAME_CHARS = 100;
const MAX_LISTED = 30;
const MISSPELT_AT = 0.75;
const SUGGEST_AT = 0.5;

type Path = readonly (string | number)[];

/** A key of the input, with the object that holds it and the schemas of that object. */
interface Key {
  readonly name: string;
  readonly path: Path;
  readonly holder: Record<string, unknown>;
  readonly options: readonly SchemaNode[];
}

/**
 * The keys that a schema library has dropped. A schema may also take a key that it does not show, such as another
 * name for an argument. So a key counts as dropped only if the input gives the same result without it.
 */
export async function droppedKeys(
  input: unknown,
  output: unknown,
  root: SchemaNode,
  parse: (input: unknown) => Promise<unknown>,
): Promise<string[]> {
  const isSuspect = ({ name, path, options }: Key): boolean => {
    const kept = path.reduce<unknown>((value, step) => (value as SchemaNode | undefined)?.[step], output);
    if (isRecord(kept) && Object.hasOwn(kept, name)) return false;
    return options.some((option) => isRecord(option.properties) && !isListed(option, name) && !isOpen(option));
  };
  const suspects = findKeys(input, root, isSuspect);
  if (suspects.length === 0) return [];
  // With a random default, say, no two results are the same, and the comparison tells nothing.
  const isRepeatable = isDeepStrictEqual(await parse(input), output);
  const problems: string[] = [];
  for (const key of suspects) {
    const isDropped = isRepeatable
      ? isDeepStrictEqual(await parse(without(input, [...key.path, key.name])), output)
      : !key.options.some((option) => isListed(option, key.name));
    if (isDropped) problems.push(explain(key));
  }
  return problems;
}

/**
 * A plain JSON Schema that says nothing of other keys allows them, and the tool gets them. One that is much like an
 * argument which is absent is a mistake all the same: the tool would use that argument's default.
 */
export function misspeltKeys(input: unknown, root: SchemaNode): string[] {
  const isMisspelt = (key: Key): boolean =>
    !key.options.some((option) => isListed(option, key.name) || isOpen(option)) &&
    nearest(key, MISSPELT_AT) !== undefined;
  return findKeys(input, root, isMisspelt).map(explain);
}

/** A key whose value is null counts as absent. */
function findKeys(input: unknown, root: SchemaNode, isWanted: (key: Key) => boolean): Key[] {
  const found: Key[] = [];
  function visit(holder: object, schemas: readonly unknown[], path: Path): void {
    const options = alternatives(schemas, root);
    if (options.length === 0) return;
    for (const [name, value] of Array.isArray(holder) ? holder.entries() : Object.entries(holder)) {
      if (found.length >= MAX_EXAMINED) return;
      if (value === null) continue;
      const key = typeof name === "string" && { name, path, holder: holder as Key["holder"], options };
      if (key && isWanted(key)) found.push(key);
      if (typeof value !== "object") continue;
      visit(value, key ? fieldSchemas(options, key.name) : itemSchemas(options, name as number), [...path, name]);
    }
  }
  if (isRecord(input)) visit(input, [root], []);
  return found;
}

function isListed({ properties }: SchemaNode, name: string): boolean {
  return isRecord(properties) && Object.hasOwn(properties, name);
}

function isOpen({ additionalProperties, unevaluatedProperties, patternProperties }: SchemaNode): boolean {
  return Boolean(additionalProperties || unevaluatedProperties || patternProperties);
}

function without(value: unknown, [step, ...rest]: Path): unknown {
  if (Array.isArray(value)) return value.map((item, index) => (index === step ? without(item, rest) : item));
  const { [step as string]: inner, ...others } = value as Record<string, unknown>;
  return rest.length > 0 ? { ...others, [step as string]: without(inner, rest) } : others;
}

function listedNames({ options }: Key): string[] {
  return [...new Set(options.flatMap(({ properties }) => (isRecord(properties) ? Object.keys(properties) : [])))];
}

/** The absent argument that is most like the key, whatever the case and the separators. */
function nearest(key: Key, least: number): string | undefined {
  const plain = (name: string): string =>
    head(name, MAX_NAME_CHARS)
      .toLowerCase()
      .replace(/[\s_-]/g, "");
  const sorted = (name: string): string => [...name].sort().join("");
  const given = plain(key.name);
  // Two letters that have changed places cost two edits, which is much in a short name.
  const scoreOf = (name: string): number =>
    Math.max(similarity(given, name), given.length > 3 && sorted(given) === sorted(name) ? MISSPELT_AT : 0);
  const [best] = listedNames(key)
    .filter((name) => !Object.hasOwn(key.holder, name))
    .map((name) => ({ name, score: scoreOf(plain(name)) }))
    .sort((a, b) => b.score - a.score);
  return best && best.score >= least ? best.name : undefined;
}

function explain(key: Key): string {
  const place = [...key.path, head(key.name, MAX_NAME_CHARS)].join(".");
  const names = listedNames(key);
  if (names.includes(key.name)) return `${place}: It does not go with the other arguments. Leave it out.`;
  const alike = nearest(key, SUGGEST_AT);
  const advice = alike ? `Did you mean "${alike}"?` : "Leave it out.";
  return `${place}: There is no such argument. ${advice} There are: ${names.slice(0, MAX_LISTED).join(", ") || "none"}.`;
}
