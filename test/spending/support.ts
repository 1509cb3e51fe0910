import { fakeClock } from "tsmanus/testing";
import { setUp } from "../support/runtime.js";

export const ANN = { tenant: "acme", user: "ann" };
export const BOB = { tenant: "acme", user: "bob" };
export const ADMIN = { tenant: "acme", user: "root", roles: ["admin"] };

export const HOUR = 3_600_000;
/** 20:00 in Shanghai. */
export const NOON = Date.parse("2027-01-30T12:00:00Z");

/** 100 tokens, which cost 0.1 at `PRICES`. */
export const usage = { input: 60, output: 40 };
export const PRICES = { input: 1_000, output: 1_000 };
export const answer = { text: "Done.", usage };

/** `setUp` with a fake clock at `NOON`, and by default a model that answers at once. */
export function spender(options: any = {}, script: any = () => answer, tools: any[] = []) {
  const clock = options.clock ?? fakeClock(NOON);
  const parts = setUp(script, tools, { model: { prices: PRICES }, ...options, clock });
  const [ann, bob, admin] = [ANN, BOB, ADMIN].map((identity) => parts.runtime.as(identity));
  return { ...parts, clock, ann, bob, admin };
}

/** How a new run ends. */
export async function ending(view) {
  const { status, reason } = await view.run("a", "Go");
  return reason ?? status;
}
