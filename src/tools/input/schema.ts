import type { Validator } from "@cfworker/json-schema";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { messageOf, TSManusError } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import type { Tool } from "../../core/tool.js";
import { coerce } from "./coerce.js";

export type Validated = { readonly value: unknown; readonly problems?: undefined } | { readonly problems: string[] };

export interface CompiledSchema {
  /** What the model is shown. */
  readonly parameters: JsonObject;
  validate(value: Record<string, unknown>): Promise<Validated>;
}

type Check = (value: unknown) => Promise<Validated>;

export function compileSchema(tool: Tool): CompiledSchema {
  const standard = "~standard" in tool.input ? (tool.input as StandardSchemaV1)["~standard"] : undefined;
  const described = describe(tool, standard);
  const { $schema, ...rest } = described;
  const parameters = { type: "object", ...rest, properties: rest.properties ?? {} };
  if (parameters.type !== "object") {
    throw new TSManusError(
      "invalid_config",
      `The input of tool "${tool.name}" must be an object, not ${parameters.type}.`,
    );
  }
  const check = standard ? standardCheck(standard) : jsonSchemaCheck(described);
  return {
    parameters,
    async validate(value: Record<string, unknown>): Promise<Validated> {
      const asGiven = await check(value);
      return asGiven.problems ? check(coerce(value, parameters)) : asGiven;
    },
  };
}

function describe(tool: Tool, standard: Partial<StandardJSONSchemaV1.Props> | undefined): JsonObject {
  try {
    if (standard && !standard.jsonSchema) throw new Error("use zod 4.2 or later, or pass plain JSON Schema");
    return JSON.parse(JSON.stringify(standard?.jsonSchema?.input({ target: "draft-07" }) ?? tool.input)) as JsonObject;
  } catch (cause) {
    const message = `The input of tool "${tool.name}" cannot be described to a model: ${messageOf(cause)}.`;
    throw new TSManusError("invalid_config", message, { cause });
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
