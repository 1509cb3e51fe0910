import type { Message } from "../../core/messages.js";
import type { ModelRequest, ToolSpec } from "../../core/model.js";
import { ToolNames } from "../tool-names.js";
import { effortFields, type ModelDialect } from "./dialect.js";
import type { ModelOptions } from "./options.js";
import { type Mark, Transcript, wireJson } from "./transcript.js";

const TAIL = Buffer.from("]}");

export interface EncodedRequest {
  readonly body: readonly Buffer[];
  /** Our name for a tool that this request offers or mentions. */
  nameOf(wireName: string): string | undefined;
}

/** A body from its start to the end of the system message. */
interface Head {
  readonly system: string;
  readonly bytes: Buffer;
}

interface Toolset {
  readonly names: ToolNames;
  /** A body from its start to the bracket that opens `messages`. */
  readonly opening: string;
  /** The latest head, which runs with the same system prompt share. */
  latest?: Head;
  /** Each conversation's head, so that runs with prompts of their own do not evict each other's. */
  readonly heads: WeakMap<Transcript, Head>;
}

/** Makes request bodies from cached parts. Caches hang on the tools and messages, and go when those do. */
export class RequestEncoder {
  readonly #dialect: ModelDialect;
  readonly #fields: Readonly<Record<string, unknown>>;
  readonly #toolsets = new WeakMap<readonly ToolSpec[], Toolset>();
  readonly #marks = new WeakMap<Message, Mark>();

  constructor(dialect: ModelDialect, options: ModelOptions) {
    const { stream = true, temperature, maxOutputTokens, reasoningEffort, extraBody = {} } = options;
    // Ark and OpenAI refuse a request with both caps.
    const capped = "max_tokens" in extraBody || "max_completion_tokens" in extraBody;
    this.#dialect = dialect;
    this.#fields = {
      model: dialect.model,
      stream,
      stream_options: stream ? { include_usage: true } : undefined,
      temperature,
      [dialect.capField ?? "max_tokens"]: capped ? undefined : maxOutputTokens,
      ...effortFields(dialect, reasoningEffort, dialect.effortFields ?? ((effort) => ({ reasoning_effort: effort }))),
      ...dialect.fieldsFor?.(dialect.model),
      ...extraBody,
    };
  }

  encode({ system, messages, tools }: ModelRequest): EncodedRequest {
    const toolset = this.#toolset(tools);
    const transcript = this.#transcript(messages, toolset.names);
    const history = transcript.bytes(messages.length);
    return {
      body: [headOf(toolset, transcript, system), system ? history : history.subarray(1), TAIL],
      nameOf: (wireName) => toolset.names.toOurs(wireName) ?? transcript.nameOf(wireName),
    };
  }

  #toolset(tools: readonly ToolSpec[]): Toolset {
    const known = this.#toolsets.get(tools);
    if (known) return known;
    const names = new ToolNames(tools.map((tool) => tool.name));
    const offered = tools.map(({ name, description, parameters }) => ({
      type: "function",
      function: { name: names.toWire(name), description, parameters },
    }));
    // Providers refuse an empty list of tools, and settings for tools that are not there.
    const toolFields =
      tools.length > 0 ? { tools: offered } : { tool_choice: undefined, parallel_tool_calls: undefined };
    const opening = wireJson({ ...this.#fields, ...toolFields, messages: [] }).slice(0, -TAIL.length);
    const toolset: Toolset = { names, opening, heads: new WeakMap() };
    this.#toolsets.set(tools, toolset);
    return toolset;
  }

  #transcript(messages: readonly Message[], names: ToolNames): Transcript {
    const marks = messages.map((message) => this.#marks.get(message) ?? this.#newMark(message));
    let transcript = marks.findLast((mark) => mark.transcript)?.transcript ?? new Transcript(this.#dialect);
    let linked = transcript.sharedLength(marks, names);
    if (linked < transcript.length && linked < messages.length) {
      transcript = transcript.fork(linked);
      linked = 0;
    }
    for (let i = linked; i < messages.length; i++) {
      const mark = marks[i] as Mark;
      if (i >= transcript.length) transcript.append(messages[i] as Message, mark, names);
      mark.transcript = transcript;
    }
    return transcript;
  }

  #newMark(message: Message): Mark {
    const mark = { role: message.role, transcript: undefined };
    this.#marks.set(message, mark);
    return mark;
  }
}

function headOf(toolset: Toolset, transcript: Transcript, system: string): Buffer {
  const own = toolset.heads.get(transcript);
  if (own?.system === system) return own.bytes;
  if (toolset.latest?.system !== system) {
    const message = system ? wireJson({ role: "system", content: system }) : "";
    toolset.latest = { system, bytes: Buffer.from(toolset.opening + message) };
  }
  toolset.heads.set(transcript, toolset.latest);
  return toolset.latest.bytes;
}
