import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { createRuntime } from "tsmanus";
import { createHandler } from "tsmanus/server";
import { NIGHTLY_AUDIT } from "./audit.js";
import { bankWebhook } from "./bank.js";
import config, { shop } from "./tsmanus.config.js";

const { BANK_SECRET, PORT = "18080", TSMANUS_TOKEN } = process.env;
if (!BANK_SECRET) throw new Error("Set BANK_SECRET to the key that the bank signs with: openssl rand -base64 32");

const runtime = createRuntime(config);
const backOffice = runtime.as({ tenant: "default", user: "back-office", roles: ["admin"] });
// Only if it is missing: replacing it would skip an audit that fell due while the service was down.
if (!(await backOffice.schedules()).some(({ id, user }) => id === NIGHTLY_AUDIT.id && user === "back-office"))
  await backOffice.schedule(NIGHTLY_AUDIT);

const handler = createHandler(runtime, { token: TSMANUS_TOKEN });
const onReport = bankWebhook(backOffice, shop, BANK_SECRET);
const app = new Hono()
  .post("/bank", bodyLimit({ maxSize: 10_000 }), (c) => onReport(c.req.raw))
  .all("*", (c) => handler.fetch(c.req.raw, c.env));

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(PORT) }, ({ port }) =>
  console.log(`Listening on http://127.0.0.1:${port}/`),
);
