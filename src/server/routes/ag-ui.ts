import { z } from "zod";
import { RunAgentInput } from "../ag-ui/input.js";
import { type Route, route } from "../route.js";
import { Id, SSE } from "../schemas.js";

/** A thread is a session. */
export const AG_UI_ROUTE: Route = route({
  method: "post",
  path: "/api/ag-ui",
  summary: "A run of the AG-UI protocol, as its events",
  query: z.object({ agent: Id.optional() }),
  body: RunAgentInput,
  answer: SSE,
  async handle(exchange) {
    const { answerAgUi } = await import("../ag-ui/answer.js");
    return answerAgUi(exchange, exchange.body, exchange.query.agent);
  },
});
