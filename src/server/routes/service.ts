import { z } from "zod";
import { HttpError } from "../errors.js";
import { type Route, route } from "../route.js";

const Tool = z.object({
  name: z.string(),
  description: z.string(),
  effect: z.enum(["read", "write", "external", "exec", "varies"]),
  parameters: z.looseObject({}).describe("A JSON Schema"),
});

const Agent = z.object({
  name: z.string(),
  description: z.string().optional(),
  model: z.string(),
  tools: z.array(Tool),
});

export const SERVICE_ROUTES: readonly Route[] = [
  route({
    method: "get",
    path: "/v1/me",
    summary: "Who the server takes the caller for",
    answer: z.object({
      tenant: z.string(),
      user: z.string(),
      roles: z.array(z.string()),
      limits: z.object({ maxBodyBytes: z.number(), maxUploadBytes: z.number() }),
    }),
    handle({ caller: { tenant, user, roles }, settings }) {
      const { maxBodyBytes, maxUploadBytes } = settings.limits;
      return { tenant, user, roles, limits: { maxBodyBytes, maxUploadBytes } };
    },
  }),
  route({
    method: "get",
    path: "/v1/agents",
    summary: "The agents and their tools. The first is the default",
    answer: z.object({ agents: z.array(Agent) }),
    handle: ({ caller }) => ({ agents: caller.view.agents() }),
  }),
  route({
    method: "get",
    path: "/metrics",
    summary: "Metrics for Prometheus",
    answer: "text/plain",
    async handle({ caller, metrics: { registry } }) {
      if (!caller.roles.includes("admin")) throw new HttpError("forbidden", 'Metrics take the role "admin".');
      return new Response(await registry.metrics(), { headers: { "content-type": registry.contentType } });
    },
  }),
];
