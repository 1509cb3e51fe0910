import type { StandardSchemaWithJSON } from "@modelcontextprotocol/server";
import { z } from "zod";
import { hasCode } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import { sha256 } from "../../core/text.js";
import type { AgentDescription } from "../../runtime/api.js";
import { start } from "../actions.js";
import { HttpError } from "../errors.js";
import { Id, ObjectInput, Uploads } from "../schemas.js";
import { Session } from "../sessions.js";
import { type McpTool, mcpTool, runResult, Text, WaitSeconds } from "./tool.js";
import { awaitRun } from "./waiting.js";

/** Providers take 64 characters, of which a client spends some on the server's name. */
const NAME_CHARS = 40;
const HASH_CHARS = 8;

const Order = z.strictObject({
  input: Text.describe("The task or message. The agent sees nothing else of your conversation"),
  sessionId: Id.optional().describe("Continues this session, with its history and files. Leave it out for a new one"),
  idempotencyKey: Id.optional().describe("A new unique text. A repeat of the call with it gives the same run"),
  waitSeconds: WaitSeconds,
});

const OrderWithFiles = Order.extend({
  files: Uploads.optional().describe("Names of files that your user has uploaded to this session"),
});

/** The workflow checks its input itself. Models often write an object as text, which it takes too. */
const WorkflowOrder = Order.extend({ input: z.union([ObjectInput, Text], "must be an object") });

type Args = z.output<typeof OrderWithFiles | typeof WorkflowOrder>;

/** The tool that starts a run of this agent. */
export function agentTool(agent: AgentDescription, hasUploads: boolean): McpTool {
  const kind = agent.model === "none" ? "workflow" : "agent";
  return mcpTool<Args>({
    name: `run_${toolNameOf(agent.name)}`,
    description: `Runs the ${kind} ${JSON.stringify(agent.name)}. ${agent.description ?? abilitiesOf(agent)}`.trim(),
    input: agent.input ? orderWith(agent.input) : hasUploads ? OrderWithFiles : Order,
    async call(exchange, { idempotencyKey, waitSeconds, ...order }, context) {
      const begin = (): ReturnType<typeof start> =>
        start(exchange, { ...order, agent: agent.name }, idempotencyKey).catch(async (error) => {
          if (!hasCode(error, "session_busy") || !order.sessionId) throw error;
          // The runtime's own advice names what only other callers can do.
          const { latest } = await Session.find(exchange.caller, order.sessionId);
          const problem = `Run ${latest?.runId} of this session is not finished, so nothing was started.`;
          throw new HttpError("session_busy", `${problem} Call get_run, answer_question or cancel_run.`);
        });
      return runResult(await awaitRun(exchange, context, waitSeconds, begin));
    },
  });
}

/** An agent's name may be any text. The hash keeps those apart that have to be changed. */
function toolNameOf(name: string): string {
  const plain = name.replace(/[^\w-]+/g, "_");
  if (plain === name && name.length <= NAME_CHARS) return name;
  return `${plain.slice(0, NAME_CHARS - HASH_CHARS - 1)}_${sha256(name).slice(0, HASH_CHARS)}`;
}

function abilitiesOf({ tools }: AgentDescription): string {
  const names = tools.map(({ name }) => name);
  return names.length === 0 ? "" : `Its tools include ${names.slice(0, 20).join(", ")}.`;
}

function orderWith({ $schema, ...schema }: JsonObject): StandardSchemaWithJSON<unknown, Args> {
  const { validate, jsonSchema } = WorkflowOrder["~standard"];
  // A reference is a path from the root, and the workflow's schema is the root no longer.
  const moved = (key: string, value: unknown): unknown =>
    key === "$ref" && typeof value === "string" ? value.replace(/^#(?=\/|$)/, "#/properties/input") : value;
  const input: typeof jsonSchema.input = (options) => {
    const whole = jsonSchema.input(options);
    return {
      ...whole,
      properties: { ...(whole.properties as object), input: JSON.parse(JSON.stringify(schema), moved) },
    };
  };
  return { "~standard": { version: 1, vendor: "tsmanus", validate, jsonSchema: { input, output: input } } };
}
