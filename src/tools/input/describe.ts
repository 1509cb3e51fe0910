import type { StandardJSONSchemaV1 } from "@standard-schema/spec";
import { messageOf, TSManusError } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import type { InputSchema } from "../../core/tool.js";

/** The keyword that marks a value which JSON lacks, so that it is converted before it is validated. */
export const NATIVE = "x-tsmanus-native";

const ZOD_STAND_INS: Readonly<Record<string, object>> = {
  date: { type: "string", format: "date-time", [NATIVE]: "date" },
  bigint: { type: "integer", [NATIVE]: "bigint" },
};
const ZOD_WITHOUT_JSON = ["symbol", "undefined", "void", "nan", "custom", "function", "map", "set"];

interface ZodNode {
  readonly zodSchema: { readonly _zod: { readonly def: { readonly type: string } } };
  readonly jsonSchema: object;
  readonly path?: readonly unknown[];
}

const ZOD_OPTIONS = {
  unrepresentable: "any",
  override({ zodSchema, jsonSchema, path = [] }: ZodNode): void {
    const { type } = zodSchema._zod.def;
    Object.assign(jsonSchema, ZOD_STAND_INS[type]);
    if (!ZOD_WITHOUT_JSON.includes(type)) return;
    const field = path.filter((_step, index) => path[index - 1] === "properties").join(".") || "it";
    throw new Error(
      `${field} is of the type ${type}, which JSON lacks. Take a JSON value, and convert it in transform`,
    );
  },
};

/** The JSON Schema of what a model must write. `subject` names the schema in errors. */
export function describe(
  schema: InputSchema,
  standard: Partial<StandardJSONSchemaV1.Props> | undefined,
  subject: string,
): JsonObject {
  try {
    if (standard && !standard.jsonSchema) throw new Error("use zod 4.2 or later, or pass plain JSON Schema");
    const options = { target: "draft-07", ...(standard?.vendor === "zod" && { libraryOptions: ZOD_OPTIONS }) };
    return JSON.parse(JSON.stringify(standard?.jsonSchema?.input(options) ?? schema)) as JsonObject;
  } catch (cause) {
    throw new TSManusError("invalid_config", `${subject} cannot be described to a model: ${messageOf(cause)}.`, {
      cause,
    });
  }
}
