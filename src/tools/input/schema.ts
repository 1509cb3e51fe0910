import type { StandardSchemaV1 } from "@standard-schema/spec";
import { TSManusError } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import { mapSchema } from "../../core/json-schema.js";
import { pace } from "../../core/pace.js";
import type { InputSchema, JsonSchema, Tool } from "../../core/tool.js";
import { coerce } from "./coerce.js";
import { describe, NATIVE } from "./describe.js";
import { droppedKeys, misspeltKeys } from "./unknown-keys.js";

export type Validated = { readonly value: unknown; readonly problems?: undefined } | { readonly problems: string[] };

export interface CompiledSchema {
  /** What the model is shown. */
  readonly parameters: JsonObject;
  /** With `checksKeys`, a key that would be dropped, or that is plainly misspelt, is a problem too. */
  validate(value: unknown, checksKeys?: boolean): Promise<Validated>;
}

type Check = (value: unknown) => Promise<Validated>;

const MAX_PROBLEMS = 20;

const takingBigInts = new WeakSet<object>();

/** A tool with this schema gets an integer beyond 2^53 as a BigInt. Other plain schemas refuse one. */
export function takeBigInts(schema: JsonSchema): JsonSchema {
  takingBigInts.add(schema);
  return schema;
}

export function compileSchema(
  tool: Pick<Tool, "name" | "input">,
  subject: string = `The input of tool "${tool.name}"`,
): CompiledSchema {
  return compileValueSchema(tool.input, subject, (described) => {
    const parameters = { type: "object", ...described, properties: described.properties ?? {} };
    if (parameters.type === "object") return parameters;
    throw new TSManusError("invalid_config", `${subject} must be an object, not ${parameters.type}.`);
  });
}

/** For a value of any type. `subject` names the schema in errors. */
export function compileValueSchema(
  schema: InputSchema,
  subject: string,
  complete: (described: JsonObject) => JsonObject = (described) => described,
): CompiledSchema {
  const standard = "~standard" in schema ? (schema as StandardSchemaV1)["~standard"] : undefined;
  const described = describe(schema, standard, subject);
  const { $schema, ...rest } = described;
  const root = complete(rest);
  const hasNatives = JSON.stringify(root).includes(NATIVE);
  const check = standard ? standardCheck(standard) : plainCheck(described);

  async function checkKeys(input: unknown, output: unknown): Promise<string[]> {
    if (!standard) return misspeltKeys(input, described);
    // The runtime's own tools take more than they show.
    if (standard.vendor === "tsmanus") return [];
    return droppedKeys(input, output, described, async (other) => {
      const result = await check(other);
      return result.problems ?? result.value;
    });
  }

  return {
    parameters: hasNatives ? (mapSchema(root, ({ [NATIVE]: _native, ...node }) => node) as JsonObject) : root,
    async validate(given: unknown, checksKeys = false): Promise<Validated> {
      let input = given;
      let result = hasNatives || hasBigInt(given) ? undefined : await check(given);
      if (!result || result.problems) {
        await pace();
        const coerced = coerce(given, root, takingBigInts.has(schema));
        if (coerced.problems.length > 0) return { problems: coerced.problems };
        input = coerced.value;
        await pace();
        result = await check(input);
        await pace();
      }
      if (!checksKeys) return result;
      // Where the input fails anyway, a misspelt key is often the cause.
      const problems = result.problems
        ? [...result.problems, ...misspeltKeys(input, described)]
        : await checkKeys(input, result.value);
      return problems.length > 0 ? { problems } : result;
    },
  };
}

function hasBigInt(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).some(hasBigInt) : typeof value === "bigint";
}

function standardCheck(standard: StandardSchemaV1.Props): Check {
  return async (value) => {
    const result = await standard.validate(value);
    if (!result.issues) return { value: result.value };
    const problems = result.issues.slice(0, MAX_PROBLEMS).map(({ path = [], message }) => {
      const steps = path.map((step) => String(typeof step === "object" ? step.key : step));
      return `${steps.join(".") || "arguments"}: ${message}`;
    });
    return { problems };
  };
}

function plainCheck(schema: JsonObject): Check {
  let loading: Promise<(value: unknown) => string[]> | undefined;
  return async (value) => {
    loading ??= import("./json-schema-check.js").then(({ jsonSchemaCheck }) => jsonSchemaCheck(schema));
    const problems = (await loading)(hasBigInt(value) ? rounded(value) : value);
    return problems.length > 0 ? { problems } : { value };
  };
}

/** The validator knows no BigInt. */
function rounded(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value, (_key, item: unknown) => (typeof item === "bigint" ? Number(item) : item)));
}
