import { type Agent, defineWorkflow, type ScheduleOptions } from "tsmanus";
import type { Shop } from "./shop.js";

export const NIGHTLY_AUDIT = {
  id: "nightly-audit",
  agent: "audit",
  input: "The nightly audit",
  cron: "0 2 * * *",
  timeZone: "Asia/Shanghai",
} satisfies ScheduleOptions;

/** Lists the refunds that the bank has not paid. It needs no model. */
export function auditOf(shop: Shop): Agent {
  return defineWorkflow({
    name: NIGHTLY_AUDIT.agent,
    roles: ["admin"],
    async run(_input, flow) {
      const unpaid = await flow.step("unpaid refunds", () => shop.unpaidRefunds(flow.tenant));
      if (unpaid.length === 0) return "The bank has paid every refund.";
      const lines = unpaid.map(({ orderId, cents }) => `Order ${orderId}: ${cents} cents`);
      return ["The bank has not paid these refunds:", ...lines].join("\n");
    },
  });
}
