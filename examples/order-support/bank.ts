import { Webhook } from "standardwebhooks";
import type { RuntimeView } from "tsmanus";
import { z } from "zod";
import type { Shop } from "./shop.js";

const Report = z.object({ reference: z.string(), paid: z.boolean() });

/** Takes the bank's signed report on a refund, and wakes the run that waits for it. `admin` sends the signal. */
export function bankWebhook(admin: RuntimeView, shop: Shop, secret: string): (request: Request) => Promise<Response> {
  const verifier = new Webhook(secret);
  return async (request) => {
    const headers = Object.fromEntries(request.headers);
    let report: z.output<typeof Report>;
    try {
      report = Report.parse(verifier.verify(await request.text(), headers));
    } catch {
      return new Response("This is no signed report.", { status: 400 });
    }
    const { reference, paid } = report;
    if (!shop.findRefund(reference)) return new Response("There is no such refund.", { status: 404 });
    shop.recordBankReport(reference, paid);
    // The bank sends a report again until it gets a 2xx, which it gets only once the signal is stored.
    await admin.signal(`refund:${reference}`, { paid }, { idempotencyKey: headers["webhook-id"] });
    return new Response(null, { status: 204 });
  };
}
