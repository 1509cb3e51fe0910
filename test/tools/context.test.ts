import { expect, test } from "vitest";
import { call, setUp, tool } from "../support/runtime.js";

test.each([
  ["a copy", (ctx) => ({ ...ctx })],
  ["a proxy", (ctx) => new Proxy(ctx, {})],
  ["an heir", (ctx) => Object.create(ctx)],
])("%s of ctx has the call's own signal and state", async (_name, derive) => {
  const compare = tool("compare", (_input, ctx) => {
    const { signal, state } = derive(ctx);
    return [signal instanceof AbortSignal, signal === ctx.signal, !!state, state === ctx.state].join();
  });
  const { runtime, agent, results } = setUp([call("compare"), "Done."], [compare]);
  await runtime.run(agent, "Go.");
  expect(results()).toEqual(["true,true,true,true"]);
});
