import type { IncomingMessage, ServerResponse } from "node:http";
import { Webhook } from "standardwebhooks";
import type { Runtime } from "tsmanus";
import { z } from "zod";
import type { Shop } from "./shop.js";

const Report = z.object({ reference: z.string(), paid: z.boolean() });

/** Takes the bank's signed report on a refund, and wakes the run that waits for it. */
export function bankWebhook(runtime: Runtime, shop: Shop, secret: string) {
  const verifier = new Webhook(secret);
  return async (request: IncomingMessage & { body: string }, response: ServerResponse): Promise<void> => {
    const headers = request.headers as Record<string, string>;
    let report: z.output<typeof Report>;
    try {
      report = Report.parse(verifier.verify(request.body, headers));
    } catch {
      return void response.writeHead(400).end("This is no signed report.");
    }
    const { reference, paid } = report;
    const tenant = shop.findRefund(reference)?.tenant;
    if (!tenant) return void response.writeHead(404).end("There is no such refund.");
    shop.recordBankReport(reference, paid);
    // The bank sends a report again until it gets a 2xx, which it gets only once the signal is stored.
    const bank = runtime.as({ tenant, user: "bank", roles: ["admin"] });
    await bank.signal(`refund:${reference}`, { paid }, { idempotencyKey: headers["webhook-id"] });
    response.writeHead(204).end();
  };
}
