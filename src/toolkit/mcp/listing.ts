import { Client, type Tool as ListedTool, type RequestOptions } from "@modelcontextprotocol/client";
import { messageOf } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import { mapSchema, readPattern, resolveRef, type SchemaNode } from "../../core/json-schema.js";
import { markToBigInt, unmarkIntegers } from "../../core/large-integers.js";
import { head } from "../../core/text.js";
import { handMadeSchema } from "../../tools/input/hand-made.js";

const MAX_NAME_CHARS = 200;
/** The list is of use without that stream, so it does not wait long for it. */
const LISTEN_MS = 5_000;
const ANY_RESULT = handMadeSchema({}, (value) => ({ value: isRecord(value) ? value : {} }));

/** The SDK refuses a whole list over one tool that strays from the protocol. This client reads each tool by itself. */
export class ListingClient extends Client {
  /** Why each tool that cannot be used is left out, by its name. */
  readonly leftOut: Map<string, string> = new Map();
  #isListening = false;

  /** A server of 2026 tells of a change to its list only on a stream that is opened for that. */
  async listenForChanges(timeout: number): Promise<void> {
    if (this.#isListening || this.getProtocolEra() !== "modern" || !this.getServerCapabilities()?.tools?.listChanged)
      return;
    this.#isListening = true;
    const options = { timeout: Math.min(timeout, LISTEN_MS) };
    const subscription = await this.listen({ toolsListChanged: true }, options).catch(() => undefined);
    void Promise.resolve(subscription?.closed).then(() => {
      this.#isListening = false;
    });
  }

  override async request(...[request, ...rest]: [{ method: string }, ...unknown[]]): Promise<never> {
    if (request.method !== "tools/list") return Reflect.apply(super.request, this, [request, ...rest]) as never;
    const page = await super.request(request, ANY_RESULT, rest[0] as RequestOptions);
    if (!Array.isArray(page.tools)) throw new Error("its answer holds no list of tools");
    const tools = page.tools.flatMap((tool: unknown) => {
      try {
        return readTool(tool);
      } catch (error) {
        this.leftOut.set(head(String(isRecord(tool) ? (tool.name ?? "") : ""), MAX_NAME_CHARS), messageOf(error));
        return [];
      }
    });
    return { ...page, tools, nextCursor: page.nextCursor ?? undefined } as never;
  }
}

/** Keeps what is used here, and fills in what is plain. A hint counts only where it is `true` itself. */
function readTool(tool: unknown): ListedTool {
  const { name, title, description, inputSchema, annotations, execution } = isRecord(tool) ? tool : ({} as SchemaNode);
  if (typeof name !== "string" || !name || name.length > MAX_NAME_CHARS) {
    throw new Error(`it needs a name of 1 to ${MAX_NAME_CHARS} characters`);
  }
  const schema = inputSchema ?? {};
  if (!isRecord(schema) || ![schema.type ?? "object"].flat().includes("object")) {
    throw new Error("its input is not described as an object");
  }
  const { readOnlyHint, idempotentHint } = isRecord(annotations) ? annotations : ({} as SchemaNode);
  return {
    name,
    description: [description, title].find((text) => typeof text === "string"),
    inputSchema: { ...checkableSchema(schema), type: "object" },
    annotations: { readOnlyHint: readOnlyHint === true, idempotentHint: idempotentHint === true },
    ...(isRecord(execution) && execution.taskSupport === "required" && { execution: { taskSupport: "required" } }),
  };
}

/** A rule that cannot be checked here would refuse every call. It is told in words, and the server checks it. */
export function checkableSchema(schema: SchemaNode): SchemaNode {
  const hasIds = JSON.stringify(schema).includes('"$id":');
  const checkable = mapSchema(schema, (node) => {
    const isBeyondUs = (keyword: string, value: unknown): boolean => {
      if (keyword === "pattern") return typeof value === "string" && !readPattern(value);
      if (keyword === "patternProperties") return isRecord(value) && !Object.keys(value).every(readPattern);
      if (keyword === "$ref") return !hasIds && resolveRef(value, schema) === undefined;
      if (!["enum", "const", "default", "examples"].includes(keyword)) return false;
      return unmarkIntegers(JSON.stringify(value)) !== JSON.stringify(value);
    };
    const told = Object.entries(node).filter(([keyword, value]) => isBeyondUs(keyword, value));
    for (const [keyword, value] of told) {
      delete node[keyword];
      if (keyword === "patternProperties") delete node.additionalProperties;
      node.description = `${node.description ?? ""} (${keyword}: ${unmarkIntegers(JSON.stringify(value))})`.trim();
    }
    if (!isRecord(node.properties)) delete node.properties;
    return node;
  });
  // What is left of the large integers are bounds, for which the nearest number will do.
  return JSON.parse(JSON.stringify(checkable), (key, value: unknown) => {
    const read = markToBigInt(key, value);
    return typeof read === "bigint" ? Number(read) : read;
  });
}
