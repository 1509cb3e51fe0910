import { z } from "zod";
import { isRecord, type JsonObject } from "../../core/json.js";
import type { ApprovalAnswer, Request } from "../../core/requests.js";
import { HttpError } from "../errors.js";
import { validate } from "../input.js";
import type { RunAgentInput } from "./input.js";

type Approval = Request & { readonly kind: "approval" };
type Resume = NonNullable<RunAgentInput["resume"]>[number];

const Verdict = z.strictObject({
  approved: z.boolean(),
  reason: z.string().nullish(),
  editedArgs: z.record(z.string(), z.unknown()).nullish(),
});

export function interruptOf(request: Approval, toolCallId: string): object {
  const { id, tool, summary, reason, editable = [], expiresAt } = request;
  const editedArgs = { type: "object", description: `All arguments. Only these may differ: ${editable.join(", ")}` };
  const properties = { approved: { type: "boolean" }, reason: { type: "string" } };
  return {
    id,
    reason: "tool_call",
    toolCallId,
    message: summary ?? reason ?? `Approve this call of ${tool}?`,
    responseSchema: {
      type: "object",
      properties: { ...properties, ...(editable.length > 0 && { editedArgs }) },
      required: ["approved"],
    },
    expiresAt: new Date(expiresAt).toISOString(),
    metadata: { request },
  };
}

/** Only `approved: true` approves. A cancelled interrupt is a denial. */
export function verdictOf(request: Request, { status, payload }: Resume): ApprovalAnswer {
  if (request.kind !== "approval")
    throw new HttpError("invalid_input", `resume: ${request.id} is no approval. It is still open.`, "resume");
  if (status === "cancelled") return { approve: false };
  const { approved, reason, editedArgs } = validate(Verdict, payload, "resume.payload");
  // The protocol's edit replaces the input, while ours keeps a field that is left out.
  const fields = approved && editedArgs && isRecord(request.input) ? Object.keys(request.input) : [];
  const missing = fields.find((name) => !Object.hasOwn(editedArgs ?? {}, name));
  if (missing !== undefined) {
    const field = "resume.payload.editedArgs";
    throw new HttpError("invalid_input", `${field}: ${JSON.stringify(missing)} may not be left out.`, field);
  }
  return { approve: approved, reason: reason ?? undefined, input: (editedArgs as JsonObject | null) ?? undefined };
}
