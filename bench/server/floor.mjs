// The least that the same two requests can cost: node:http, with no store, no model and one event.
import { createServer } from "node:http";

const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
  await request.toArray();
  response.end(request.method === "POST" ? '{"runId":"r"}' : 'id: 1\ndata: {"type":"run.started"}\n\n');
});
server.listen({ port: 0, host: "127.0.0.1", backlog: 4_096 }, () =>
  console.error(`Listening on http://127.0.0.1:${server.address().port}`),
);
process.on("disconnect", () => process.exit());
