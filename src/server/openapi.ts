import { OpenAPIHono, type RouteConfig } from "@hono/zod-openapi";
import { z } from "zod";
import { packageVersion } from "../packaging/location.js";
import type { Route } from "./route.js";
import { Failure } from "./schemas.js";

const JSON_TYPE = "application/json";
const BYTES = { "application/octet-stream": { schema: { type: "string", format: "binary" } } } as const;

function describe({ method, path, summary, query, headers, body, answer }: Route): RouteConfig {
  const names = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => [name, z.string()]);
  const content = body === "bytes" ? BYTES : body && { [JSON_TYPE]: { schema: body === "value" ? z.unknown() : body } };
  const [type, schema] = typeof answer === "string" ? [answer, z.string()] : [JSON_TYPE, answer];
  return {
    method,
    path,
    summary,
    request: { params: z.object(Object.fromEntries(names)), query, headers, body: content && { content } },
    responses: {
      200: { description: "Done", content: { [type]: { schema } } },
      default: { description: "Refused or failed", content: { [JSON_TYPE]: { schema: Failure } } },
    },
  };
}

export function openApiDocument(routes: readonly Route[]): object {
  const version = packageVersion();
  const api = new OpenAPIHono();
  api.openAPIRegistry.registerComponent("securitySchemes", "bearer", { type: "http", scheme: "bearer" });
  api.openAPIRegistry.registerPath({
    method: "get",
    path: "/healthz",
    summary: "Whether the server takes runs",
    security: [],
    responses: { 200: { description: "It does" }, 503: { description: "It is shutting down, or its store is down" } },
  });
  for (const each of routes) api.openAPIRegistry.registerPath(describe(each));
  return api.getOpenAPI31Document({
    openapi: "3.1.0",
    info: { title: "TSManus", version },
    servers: [{ url: "." }],
    security: [{ bearer: [] }],
  });
}
