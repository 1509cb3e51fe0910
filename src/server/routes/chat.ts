import { z } from "zod";
import type { RunEvent } from "../../core/events.js";
import { pageOfHistory, pageOfTurns } from "../history.js";
import { type Exchange, type Route, route } from "../route.js";
import { Next, Page, SSE } from "../schemas.js";
import { Session } from "../sessions.js";
import { type Chunk, ChunkEncoder } from "../ui/chunks.js";
import { messagesOf } from "../ui/messages.js";
import { ChatBody, type Turn, takeTurn } from "../ui/turn.js";

function streamOf({ caller, streams }: Exchange, { run, encoder, after }: Turn): Response {
  // A replay has the id of the message that it replaces. A continuation keeps the client's.
  const messageId = after === undefined ? run.id : undefined;
  const unsent: Chunk[] = [{ type: "start", messageId, messageMetadata: { runId: run.id, status: "running" } }];
  const encode = (chunks: readonly Chunk[]): string =>
    [...unsent.splice(0), ...chunks].map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("");
  const format = {
    headers: { "x-vercel-ai-ui-message-stream": "v1" },
    frame: (event: RunEvent): string => encode(encoder.encode(event)),
    end: (): string => `${encode(encoder.end())}data: [DONE]\n\n`,
  };
  return streams.open(caller.tenant, run, format, after);
}

/** The AI SDK's `useChat`, at the paths that it uses by default. A chat is a session. */
export const CHAT_ROUTES: readonly Route[] = [
  route({
    method: "post",
    path: "/api/chat",
    summary: "A turn of the AI SDK's useChat, as a UI message stream",
    body: ChatBody,
    answer: SSE,
    async handle(exchange) {
      exchange.streams.checkRoom(exchange.caller.tenant);
      return streamOf(exchange, await takeTurn(exchange));
    },
  }),
  route({
    method: "get",
    path: "/api/chat/{id}/stream",
    summary: "The answer under way, from its start; 204 if there is none",
    answer: SSE,
    async handle(exchange) {
      const { caller, params, streams } = exchange;
      const [latest] = await caller.view.runs({ sessionId: params.id, limit: 1 });
      if (latest?.status !== "running") return new Response(null, { status: 204 });
      streams.checkRoom(caller.tenant);
      return streamOf(exchange, { run: await caller.view.open(latest.runId), encoder: new ChunkEncoder(latest.runId) });
    },
  }),
  route({
    method: "get",
    path: "/api/chat/{id}",
    summary: "The latest turns as UI messages, oldest first",
    query: Page,
    answer: z.object({ messages: z.array(z.looseObject({})), next: Next }),
    async handle({ caller, params, query, http }) {
      const { id: sessionId } = await Session.visible(caller, params.id);
      const { items, next } = await pageOfHistory(await pageOfTurns(caller.view, sessionId, query), (run) =>
        messagesOf(caller.view, run, http.req.raw.signal),
      );
      return { messages: items.reverse().flat(), next };
    },
  }),
];
