import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { createHandler } from "tsmanus/server";
import { closeOnSigterm, port, runtime } from "./agent.mjs";

const handler = createHandler(runtime, { token: process.env.TSMANUS_TOKEN, basePath: "/agent" });

const app = new Hono();
app.all("/agent/*", (c) => handler.fetch(c.req.raw, c.env));
app.post("/echo", async (c) => c.json(await c.req.json()));

serve({ fetch: app.fetch, port, hostname: "127.0.0.1" }, (at) => console.log(`http://127.0.0.1:${at.port}/agent/`));
closeOnSigterm(handler);
