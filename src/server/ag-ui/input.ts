import { z } from "zod";
import { Id, Uploads } from "../schemas.js";

const Resume = z.object({
  interruptId: Id,
  status: z.enum(["resolved", "cancelled"]),
  payload: z.unknown().optional().describe("With `resolved`: `{ approved, reason?, editedArgs? }`"),
});

/** What is read of the protocol's input. Its `tools`, `context` and `state` never reach a run. */
export const RunAgentInput = z.object({
  threadId: Id.describe("The session's id"),
  runId: Id.describe("The client's name for this exchange"),
  messages: z
    .array(z.object({ id: z.string(), role: z.string(), content: z.unknown().optional() }))
    .describe("Only a user's message at the end is read: the history is the server's"),
  resume: z.array(Resume).max(1_000).nullish(),
  forwardedProps: z
    .object({ agent: Id.nullish(), files: Uploads.optional(), regenerate: z.boolean().optional() })
    .nullish(),
});

export type RunAgentInput = z.output<typeof RunAgentInput>;
