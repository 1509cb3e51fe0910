import { defineTool } from "../core/define-tool.js";
import type { RunInfo } from "../core/identity.js";
import { MAX_MEMORY_CHARS, type Memory, type Visibility } from "../core/memory.js";
import type { JsonSchema, Tool, ToolContext } from "../core/tool.js";
import { type MemoryBank, memoryId } from "./bank.js";
import { fullEntry, renderMemories } from "./render.js";

export type TenantWrites = boolean | ((run: RunInfo) => boolean);

interface RememberInput {
  readonly text: string;
  readonly confidence?: number;
  readonly replaces?: string;
  readonly visibility?: Visibility;
}

interface RecallInput {
  readonly query?: string;
  readonly limit?: number;
}

const DEFAULT_RECALLED = 8;
const MOST_RECALLED = 30;
/** Below the size at which a result is clipped, so the closing tag always arrives. */
const RECALL_CHARS = 9_000;
const ID = /^m_[0-9a-f]{16}$/;
const GONE = "There is no memory with that id. Use recall to find the right one.";

const VISIBILITY = {
  enum: ["user", "tenant"],
  description: '"tenant" shows it to everyone in the organisation, so never for personal facts. Defaults to "user".',
};

function objectOf(properties: JsonSchema, required: readonly string[]): JsonSchema {
  return { type: "object", properties, required };
}

export function memoryTools(bank: MemoryBank, tenantWrites: TenantWrites): Tool[] {
  async function lookUp(id: string, { tenant, user }: RunInfo): Promise<Memory | undefined> {
    return (await bank.storage.list({ tenant, visibleTo: user, id, limit: 1 }))[0];
  }

  function checkTenantWrite(ctx: ToolContext): void {
    if ((typeof tenantWrites === "function" ? tenantWrites(ctx) : tenantWrites) === true) return;
    ctx.refuse("This run may not add, change or remove memories that the whole organisation sees.");
  }

  /** Another user's private memory is not found, exactly as if it did not exist. */
  async function changeable(id: string, ctx: ToolContext): Promise<Memory | undefined> {
    const memory = await lookUp(id, ctx);
    if (memory && memory.owner !== ctx.user) ctx.refuse("That memory is another user's. Only they can change it.");
    if (memory?.visibility === "tenant") checkTenantWrite(ctx);
    return memory;
  }

  async function remember(input: RememberInput, ctx: ToolContext): Promise<string> {
    const text = input.text.trim();
    if (!text) ctx.refuse("The text is empty. State the fact in a sentence.");
    if (text.length > MAX_MEMORY_CHARS) {
      ctx.refuse(`A memory holds at most ${MAX_MEMORY_CHARS} characters. Store each fact on its own.`);
    }
    const replaces = input.replaces?.trim() || undefined;
    const old = replaces === undefined ? undefined : await changeable(replaces, ctx);
    const visibility = input.visibility ?? old?.visibility ?? "user";
    if (visibility !== "user") checkTenantWrite(ctx);
    const id = memoryId(ctx.idempotencyKey);
    const kept = await bank.keep(id, {
      text,
      visibility: visibility === "user" ? "user" : "tenant",
      confidence: input.confidence ?? 1,
      tenant: ctx.tenant,
      owner: ctx.user,
      source: { sessionId: ctx.sessionId, runId: ctx.runId, callId: ctx.callId },
      ...(replaces !== undefined && { replaces }),
    });
    if (!kept) return ctx.refuse(`Nothing was stored. ${GONE} Or leave out "replaces".`);
    if (kept.id !== id) return `Already remembered as ${kept.id}.${old ? ` Forgot ${old.id}.` : ""}`;
    return `Remembered as ${id}${replaces === undefined ? "" : `, in place of ${replaces}`}.`;
  }

  async function recall({ query = "", limit = DEFAULT_RECALLED }: RecallInput, ctx: ToolContext): Promise<string> {
    const wanted = query.trim();
    const count = Math.min(limit, MOST_RECALLED);
    const found =
      wanted === "" || ID.test(wanted)
        ? await bank.storage.list({ tenant: ctx.tenant, visibleTo: ctx.user, id: wanted || undefined, limit: count })
        : await bank.find(ctx, wanted, count, ctx.signal);
    if (found.length === 0)
      return wanted ? "No memory matches. Try other words, or no query." : "There are no memories.";
    return renderMemories(
      found.map((memory) => fullEntry(memory, ctx.user)),
      RECALL_CHARS,
    );
  }

  async function forget(given: string, ctx: ToolContext): Promise<string> {
    const id = given.trim();
    await changeable(id, ctx);
    const count = await bank.storage.delete({ tenant: ctx.tenant, owner: ctx.user, id }, ctx.idempotencyKey);
    return count > 0 ? `Forgot ${id}.` : ctx.refuse(GONE);
  }

  return [
    defineTool({
      name: "remember",
      description:
        "Store a lasting fact for later sessions: a preference, a decision, a detail about the user. Not for " +
        'passwords, or what matters only to this task. When a fact has changed, give the old id in "replaces".',
      input: objectOf(
        {
          text: { type: "string", description: "One fact, clear without this conversation, in the user's language." },
          confidence: { type: "number", minimum: 0, maximum: 1, description: "Below 1 if you inferred it." },
          replaces: { type: "string", description: "The id of the memory that this one supersedes." },
          ...(tenantWrites !== false && { visibility: VISIBILITY }),
        },
        ["text"],
      ),
      effect: "write",
      idempotent: true,
      execute: (input, ctx) => remember(input as unknown as RememberInput, ctx),
    }),
    defineTool({
      name: "recall",
      description: "Search long-term memory. Each result has its id, time, confidence and source.",
      input: objectOf(
        {
          query: { type: "string", description: "Words to look for, or a memory's id. Leave out for the latest." },
          limit: { type: "integer", minimum: 1, description: `Defaults to ${DEFAULT_RECALLED}.` },
        },
        [],
      ),
      effect: "read",
      execute: (input, ctx) => recall(input, ctx),
    }),
    defineTool({
      name: "forget",
      description: "Delete a memory for good, when it is wrong or the user asks you to.",
      input: objectOf({ id: { type: "string" } }, ["id"]),
      effect: "write",
      idempotent: true,
      execute: ({ id }, ctx) => forget(id as string, ctx),
    }),
  ];
}
