import { mkdirSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import express from "express";
import { createRuntime, type Model } from "tsmanus";
import { knowledgeBase } from "tsmanus/knowledge";
import { ark, openaiCompatible } from "tsmanus/models";
import { createHandler } from "tsmanus/server";
import { NIGHTLY_AUDIT } from "./audit.js";
import { bankWebhook } from "./bank.js";
import { managersChat } from "./manager.js";
import { Shop } from "./shop.js";
import { supportDesk } from "./support.js";

const { BANK_SECRET, LLM_API_URL, LLM_API_KEY, LLM_MODEL = "", PORT = "18080" } = process.env;
if (!BANK_SECRET) throw new Error("Set BANK_SECRET to the key that the bank signs with: openssl rand -base64 32");

mkdirSync(".tsmanus", { recursive: true, mode: 0o700 });
const shop = new Shop(".tsmanus/shop.db");
const help = knowledgeBase();
const models = new Map<string, Model>();
const desk = supportDesk(shop, help.tool, ({ tenant }) => models.get(tenant) as Model);

for (const { id: tenant } of shop.tenants()) {
  const apiKey = process.env[`KEY_OF_${tenant.toUpperCase()}`] ?? LLM_API_KEY;
  models.set(
    tenant,
    LLM_API_URL
      ? openaiCompatible({ baseURL: LLM_API_URL, apiKey, model: LLM_MODEL })
      : ark("doubao-seed-2-1-pro-260628", { apiKey }),
  );
  await help.index({ tenant, folder: fileURLToPath(new URL(`help/${tenant}`, import.meta.url)) });
}

const runtime = createRuntime({ ...desk, notify: managersChat(process.env) });
for (const { id: tenant } of shop.tenants())
  await runtime.as({ tenant, user: "back-office", roles: ["admin"] }).schedule(NIGHTLY_AUDIT);

const agent = createHandler(runtime, {
  authenticate: ({ headers }) => shop.identify(headers.get("authorization")?.replace("Bearer ", "")),
  // The header is the client's text, so only a known value goes into the instructions.
  context: ({ headers }) => (headers.get("accept-language")?.startsWith("zh") ? { locale: "Chinese" } : {}),
});

const server = express()
  .post("/bank", express.text({ type: "*/*", limit: "10kb" }), bankWebhook(runtime, shop, BANK_SECRET))
  .use(agent.listener)
  .listen(Number(PORT), "127.0.0.1", () => {
    console.table(shop.logins());
    console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
  });
