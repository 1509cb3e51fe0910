import * as z from "zod/mini";
import { type ErrorCode, TSManusError } from "./errors.js";
import { similarity } from "./similarity.js";

/** Each schema's error message says what it takes, in words that follow "must be". */
export type Schema = z.ZodMiniType;
export type Field = Schema | { readonly required: Schema };

/** Names every option of `Options`, so that one without a check fails to compile. */
export type Shape<Options> = { readonly [Name in keyof Options]-?: Field };

const INTERNAL: Schema = z.unknown();
const MISSPELT_AT = 0.5;

function such<Value = unknown>(takes: string, test: (value: Value) => unknown): Schema {
  return z.custom((value) => test(value as Value), takes);
}

function fieldsOf(shape: Readonly<Record<string, Field>>): Record<string, Schema> {
  return Object.fromEntries(
    Object.entries(shape).map(([name, field]) => [name, "required" in field ? field.required : z.optional(field)]),
  );
}

/** The words in which options are described. A schema is made in the function that uses it, or inside `lazy`. */
export const is = {
  lazy: (make: () => Schema): Schema => z.lazy(make),
  such,
  text: z.string("a string") as Schema,
  filledText: such("a string that is not empty", (value) => typeof value === "string" && value.trim()),
  flag: z.boolean("true or false") as Schema,
  func: such("a function", (value) => typeof value === "function"),
  object: z.object({}, "an object") as Schema,
  /** The code that reads the option checks it. */
  unchecked: z.unknown() as Schema,
  /** Accepted, and left out of messages. */
  internal: INTERNAL,
  required: (schema: Schema): Field => ({ required: schema }),
  /** `Infinity` passes. */
  atLeast: (least: number): Schema =>
    such(`a number of at least ${least}`, (value) => typeof value === "number" && value >= least),
  between: (least: number, most: number): Schema =>
    such(`a number from ${least} to ${most}`, (value) => typeof value === "number" && value >= least && value <= most),
  whole: (least: number, most: number = Number.POSITIVE_INFINITY): Schema =>
    such<number>(
      `a whole number ${Number.isFinite(most) ? `from ${least} to ${most}` : `of at least ${least}`}`,
      (value) => Number.isInteger(value) && value >= least && value <= most,
    ),
  matching: (takes: string, pattern: RegExp): Schema =>
    such(takes, (value) => typeof value === "string" && pattern.test(value)),
  oneOf: (...values: readonly (string | boolean)[]): Schema =>
    z.literal(
      values,
      values
        .map((value) => JSON.stringify(value))
        .join(", ")
        .replace(/, (?=[^,]*$)/, " or "),
    ),
  either: (...schemas: readonly Schema[]): Schema => z.union(schemas),
  /** Each schema is tried only if those before it pass. */
  all: (...schemas: readonly Schema[]): Schema => schemas.reduce((first, next) => z.pipe(first, next)),
  listOf: (item: Schema, takes: string = "a list"): Schema => z.array(item, takes),
  /** Any key but those of `shape` takes `item`. */
  recordOf: (item: Schema, shape: Readonly<Record<string, Field>> = {}): Schema =>
    z.catchall(z.object(fieldsOf(shape), "an object"), z.optional(item)),

  /** An object with no other keys, since a misspelt guard would silently be off. A key is optional unless `required`. */
  options<Options>(shape: Shape<Options>, takes?: string): Schema {
    const names = Object.entries(shape)
      .flatMap(([name, field]) => (field === INTERNAL ? [] : name))
      .join(", ");
    return z.strictObject(fieldsOf(shape), {
      error: ({ code }) => (code === "unrecognized_keys" ? names : (takes ?? `an object with any of ${names}`)),
    });
  },

  /** An object with these methods. It may be of any class, and have members beyond `shape`. */
  instance: (takes: string, methods: readonly string[], shape: Readonly<Record<string, Field>> = {}): Schema =>
    z.pipe(
      such(takes, (value) => methods.every((name) => typeof Object(value)[name] === "function")),
      z.object(fieldsOf(shape), takes),
    ),
};

/** Throws on the first option that does not fit. Callers go on with `given` itself, so objects keep their identity. */
export function checkOptions(owner: string, given: unknown, schema: Schema, code: ErrorCode = "invalid_config"): void {
  const first = foremost(schema.safeParse(given, { reportInput: true }).error?.issues ?? []);
  if (!first) return;
  const issue = innermost(first);
  const path = z.core.toDotPath(issue.path);
  const place = path ? `${path} of ${owner}` : owner;
  if (issue.code === "unrecognized_keys") {
    throw unknownOption(issue.keys[0] as string, place, issue.message.split(", "), code);
  }
  const subject = path ? place : `The options of ${owner}`;
  const found = issue.input === undefined ? "It is missing." : describe(issue);
  throw new TSManusError(code, `${subject} must be ${issue.message}. ${found}`.trimEnd());
}

/** For spreading over defaults: an option that is `undefined` counts as left out. */
export function definedOf<Options extends object>(options: Options | undefined): Options {
  return Object.fromEntries(Object.entries(options ?? {}).filter(([, value]) => value !== undefined)) as Options;
}

export function unknownOption(
  given: string,
  place: string,
  known: readonly string[],
  code: ErrorCode = "invalid_config",
): TSManusError {
  const likeness = (name: string): number => similarity(given, name);
  const [near] = known.filter((name) => likeness(name) > MISSPELT_AT).sort((a, b) => likeness(b) - likeness(a));
  const hint = near ? ` Did you mean "${near}"?` : "";
  return new TSManusError(code, `"${given}" is not a setting of ${place}.${hint} It has: ${known.join(", ")}.`);
}

/** A misspelt name comes first, as it explains why a required option is missing. */
function foremost(issues: readonly z.core.$ZodIssue[]): z.core.$ZodIssue | undefined {
  return issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
}

/** Of a union, the fault within the form that the value has, or else all the forms that it could have. */
function innermost(issue: z.core.$ZodIssue): z.core.$ZodIssue {
  if (issue.code !== "invalid_union") return issue;
  const faults = issue.errors.flatMap((issues) => foremost(issues) ?? []).map(innermost);
  const within = faults.find(({ path, code }) => path.length > 0 || code === "unrecognized_keys");
  if (within) return { ...within, path: [...issue.path, ...within.path] };
  return { ...issue, message: faults.map(({ message }) => message).join(", or ") };
}

/** A value may be a secret, so it is repeated only if it is short and stands for a choice, a flag or a number. */
function describe({ input, message }: z.core.$ZodIssue): string {
  if (typeof input === "function") return "It is a function.";
  if (typeof input === "object" && input !== null) return Array.isArray(input) ? "It is a list." : "";
  if (input === null || typeof input === "boolean") return `It is ${input}.`;
  const isHarmless = /^("|true|false|a (whole )?number)/.test(message) && String(input).length <= 10;
  if (typeof input === "string") return isHarmless ? `It is the string "${input}".` : "";
  return isHarmless ? `It is ${String(input)}.` : `It is a ${typeof input}.`;
}
