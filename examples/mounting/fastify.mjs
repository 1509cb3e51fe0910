import Fastify from "fastify";
import { createHandler } from "tsmanus/server";
import { closeOnSigterm, port, runtime } from "./agent.mjs";

const handler = createHandler(runtime, { token: process.env.TSMANUS_TOKEN, basePath: "/agent" });

const app = Fastify();
app.register(async (scope) => {
  // Within this scope only, bodies are left for the handler to read.
  scope.removeAllContentTypeParsers();
  scope.addContentTypeParser("*", (_request, _body, done) => done(null));
  for (const path of ["/agent", "/agent/*"]) {
    scope.all(path, (request, reply) => handler.listener(request.raw, reply.hijack().raw));
  }
});
app.post("/echo", async (request) => request.body);

console.log(`${await app.listen({ port, host: "127.0.0.1" })}/agent/`);
closeOnSigterm(handler);
