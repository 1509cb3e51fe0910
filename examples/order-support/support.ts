import { defineAgent, defineTool, type Model, type Policy, type RuntimeOptions } from "tsmanus";
import { z } from "zod";
import { auditOf } from "./audit.js";
import type { Shop } from "./shop.js";

const BANK_TIMEOUT_MS = 24 * 60 * 60 * 1000;

/** What `createRuntime` takes for the support desk, short of a store. */
export function supportDesk(shop: Shop, model: Model): RuntimeOptions {
  const orderId = z.string().describe('The number of the order, such as "1042"');

  const findOrder = defineTool({
    name: "find_order",
    description: "Look up one of the customer's orders. Amounts are in cents.",
    input: z.object({ orderId }),
    effect: "read",
    execute: (input) => shop.order(input.orderId),
  });

  const price = defineTool({
    name: "price",
    description: "Today's price of a product, in cents.",
    input: z.object({ sku: z.string(), quantity: z.int().positive().default(1) }),
    effect: "read",
    cache: true,
    execute({ sku, quantity }, ctx) {
      const product = shop.product(sku) ?? ctx.refuse(`There is no product with the SKU ${sku}.`);
      return { ...product, quantity, totalCents: product.cents * quantity };
    },
  });

  const refund = defineTool({
    name: "refund",
    description: "Refund part or all of an order. An order can be refunded once.",
    input: z.object({ orderId, cents: z.int().positive() }),
    effect: "external",
    approval: true,
    // One refund for each order, whichever session asks for it.
    businessKey: (input) => input.orderId,
    execute(input, ctx) {
      const paidCents = shop.order(input.orderId)?.paidCents ?? 0;
      // A refusal says that nothing was paid. After a throw that would be unknown.
      if (input.cents > paidCents) ctx.refuse(`Only ${paidCents} cents were paid for this order.`);
      const made = shop.payRefund(input.orderId, input.cents, ctx.idempotencyKey);
      if (!shop.wasPaidByTransfer(input.orderId)) return made;
      // The run holds no process meanwhile. The bank's report becomes this call's result.
      return ctx.waitFor(`refund:${ctx.idempotencyKey}`, { timeoutMs: BANK_TIMEOUT_MS });
    },
    // After a crash in mid-refund or a day without the bank's report, the shop's records say what happened.
    reconcile(input, ctx) {
      const made = shop.findRefund(ctx.idempotencyKey);
      if (!made || !shop.wasPaidByTransfer(input.orderId)) return { happened: made !== undefined, result: made };
      const report = shop.bankReport(ctx.idempotencyKey);
      // With no report, a manager must ask the bank.
      return report && { happened: true, result: report };
    },
  });

  // Ownership is checked here and not in `execute`, which a repeated business key never reaches.
  const policy: Policy = {
    check({ tool, input, user }) {
      if (tool !== findOrder.name && tool !== refund.name) return undefined;
      const order = shop.order((input as { orderId: string }).orderId);
      return order?.customer === user ? "allow" : { decision: "deny", reason: "this customer has no such order." };
    },
  };

  const agent = defineAgent({
    name: "support",
    instructions:
      "You help a tea shop's customers with their orders, in their own language. Look an order up before you " +
      "speak of it. If a price has dropped since the purchase, refund the difference when asked. Report only " +
      "what the tools said.",
    model,
    tools: [findOrder, price, refund],
  });

  return { agents: [agent, auditOf(shop)], policy };
}
