import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { JsonObject } from "../../core/json.js";

/** For the runtime's own tools, which take more than they show and must not cost a host the import of a schema library. */
export function handMadeSchema<Value>(
  shown: JsonObject,
  validate: (input: unknown) => StandardSchemaV1.Result<Value>,
): StandardSchemaV1<unknown, Value> & StandardJSONSchemaV1<unknown, Value> {
  const describe = (): JsonObject => shown;
  return {
    "~standard": { version: 1, vendor: "tsmanus", validate, jsonSchema: { input: describe, output: describe } },
  };
}
