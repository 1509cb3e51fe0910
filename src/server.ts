export { decisionsCsv } from "./server/decisions-csv.js";
export { createHandler, type Handler } from "./server/handler.js";
export type { ServerOptions } from "./server/options.js";
export { type WebhookOptions, webhook } from "./server/webhook.js";
