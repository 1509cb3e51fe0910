import { defineAgent, defineTool, type Model, type RunInfo, type RuntimeOptions, type Tool } from "tsmanus";
import { z } from "zod";
import { auditOf } from "./audit.js";
import type { Shop } from "./shop.js";

declare module "tsmanus" {
  interface Context {
    locale?: string;
  }
}

const BANK_TIMEOUT_MS = 24 * 60 * 60 * 1000;
const TOKENS_A_MONTH = { basic: 5_000_000, pro: 50_000_000 };
const OrderId = z.object({ orderId: z.string().describe('The number of the order, such as "1042"') });

/** What `createRuntime` takes for the support desk, short of a store. */
export function supportDesk(shop: Shop, searchHelp: Tool, model: (run: RunInfo) => Model): RuntimeOptions {
  const findOrder = defineTool({
    name: "find_order",
    description: "Look up one of the customer's orders. Amounts are in cents.",
    input: OrderId,
    effect: "read",
    execute: ({ orderId }, { tenant }) => shop.order(tenant, orderId),
  });

  const refund = defineTool({
    name: "refund",
    description: "Refund part or all of an order. An order can be refunded once.",
    input: OrderId.extend({ cents: z.int().positive() }),
    effect: "external",
    approval: true,
    describe: ({ orderId, cents }, { tenant }) => `Refund ¥${cents / 100} for: ${shop.order(tenant, orderId)?.item}`,
    editable: ["cents"],
    // One refund for each order, whichever session or edit asks for it.
    businessKey: ({ orderId }) => orderId,
    execute({ orderId, cents }, ctx) {
      const order = shop.order(ctx.tenant, orderId);
      // A refusal says that nothing was paid. After a throw that would be unknown.
      if (!order) return ctx.refuse("There is no such order.");
      ctx.progress("Asking the bank");
      const made = shop.payRefund(ctx.tenant, order, cents, ctx.idempotencyKey);
      // The run holds no process meanwhile. The bank's report becomes this call's result.
      return made.status === "paid"
        ? made
        : ctx.waitFor(`refund:${ctx.idempotencyKey}`, { timeoutMs: BANK_TIMEOUT_MS });
    },
    // After a crash or a day without the bank's report, the shop's records say what happened, or else a manager does.
    reconcile(_input, ctx) {
      const made = shop.findRefund(ctx.idempotencyKey);
      return made?.status === "pending" ? undefined : { happened: made !== undefined, result: made };
    },
  });

  const instructions = (job: string) => (run: RunInfo) =>
    `${job} Report only what the tools said.\nYou speak for ${shop.tenant(run.tenant).name}, in ${run.context.locale ?? "the customer's language"}.`;

  const billing = defineAgent({
    name: "billing",
    description: "Handles refunds and payments.",
    instructions: instructions("You handle refunds. Look the order and the rules up first. Hand other questions back."),
    model,
    tools: (run) => [findOrder, searchHelp, ...(shop.tenant(run.tenant).plan === "pro" ? [refund] : [])],
    handoffs: ["support"],
  });

  const support = defineAgent({
    name: "support",
    instructions: instructions("You answer customers from their orders and the help pages. Refunds are for billing."),
    model,
    tools: [findOrder, searchHelp],
    handoffs: [billing],
  });

  return {
    agents: [support, auditOf(shop)],
    budgets: ({ tenant }) => [
      { scope: "tenant", period: "month", tokens: TOKENS_A_MONTH[shop.tenant(tenant).plan] },
      { scope: "user", period: "day", tokens: 200_000 },
    ],
    // It is asked before a manager is, and again about the manager's edit.
    policy: {
      check({ tool, input, tenant, user }) {
        if (tool !== findOrder.name && tool !== refund.name) return undefined;
        const { orderId, cents = 0 } = input as { orderId: string; cents?: number };
        const order = shop.order(tenant, orderId);
        if (order?.customer !== user) return { decision: "deny", reason: "this customer has no such order." };
        return cents > order.paidCents
          ? { decision: "deny", reason: `only ${order.paidCents} cents were paid.` }
          : "allow";
      },
    },
  };
}
