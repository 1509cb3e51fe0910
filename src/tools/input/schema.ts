import type { Validator } from "@cfworker/json-schema";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { messageOf, TSManusError } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import type { InputSchema, Tool } from "../../core/tool.js";
import { coerce } from "./coerce.js";

export type Validated = { readonly value: unknown; readonly problems?: undefined } | { readonly problems: string[] };

export interface CompiledSchema {
  /** What the model is shown. */
  readonly parameters: JsonObject;
  validate(value: unknown): Promise<Validated>;
}

type Check = (value: unknown) => Promise<Validated>;

export function compileSchema(tool: Tool): CompiledSchema {
  const subject = `The input of tool "${tool.name}"`;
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
  const parameters = complete(rest);
  const check = standard ? standardCheck(standard) : jsonSchemaCheck(described);
  return {
    parameters,
    async validate(value: unknown): Promise<Validated> {
      const asGiven = await check(value);
      return asGiven.problems ? check(coerce(value, parameters)) : asGiven;
    },
  };
}

function describe(
  schema: InputSchema,
  standard: Partial<StandardJSONSchemaV1.Props> | undefined,
  subject: string,
): JsonObject {
  try {
    if (standard && !standard.jsonSchema) throw new Error("use zod 4.2 or later, or pass plain JSON Schema");
    return JSON.parse(JSON.stringify(standard?.jsonSchema?.input({ target: "draft-07" }) ?? schema)) as JsonObject;
  } catch (cause) {
    throw new TSManusError("invalid_config", `${subject} cannot be described to a model: ${messageOf(cause)}.`, {
      cause,
    });
  }
}

function standardCheck(standard: StandardSchemaV1.Props): Check {
  return async (value) => {
    const result = await standard.validate(value);
    if (!result.issues) return { value: result.value };
    const problems = result.issues.map(({ path = [], message }) => {
      const steps = path.map((step) => String(typeof step === "object" ? step.key : step));
      return `${steps.join(".") || "arguments"}: ${message}`;
    });
    return { problems };
  };
}

function jsonSchemaCheck(schema: JsonObject): Check {
  const dialect = String(schema.$schema ?? "");
  const draft = dialect.includes("draft-04") ? "4" : dialect.includes("draft-07") ? "7" : "2020-12";
  let validator: Validator | undefined;
  return async (value) => {
    validator ??= new (await import("@cfworker/json-schema")).Validator(structuredClone(schema), draft, false);
    const { valid, errors } = validator.validate(value);
    if (valid) return { value };
    // These only say that something below them is wrong.
    const causes = errors.filter(({ keyword }) => !["properties", "items", "$ref", "false"].includes(keyword));
    const problems = (causes.length > 0 ? causes : errors).map(({ instanceLocation, error }) => {
      return `${decodeURI(instanceLocation).slice(2).replaceAll("/", ".") || "arguments"}: ${error}`;
    });
    return { problems };
  };
}
