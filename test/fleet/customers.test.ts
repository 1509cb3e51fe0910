import { defineAgent } from "tsmanus";
import { scriptedModel } from "tsmanus/testing";
import { expect, it } from "vitest";
import { call, deferred, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { fleetOn, QUEUES, watch } from "./support.js";

it.for(QUEUES)("a hand-off, a call's progress and an edited approval cross processes on %s", async (kind, context) => {
  const [paid, seen] = [[], deferred()];
  const report = { note: "字".repeat(1_300) };
  async function execute(input, { progress, tenant }) {
    progress(report);
    await seen.promise;
    paid.push([tenant, input.cents]);
  }
  const input = { type: "object", properties: { cents: { type: "integer" } } };
  const refund = tool("refund", execute, { input, effect: "external", approval: true, editable: ["cents"] });
  const model = scriptedModel([call("refund", { cents: 900 }), "Paid."]);
  const billing = defineAgent({ name: "billing", model: () => model, tools: () => [refund] });
  const triage = defineAgent({
    name: "triage",
    model: scriptedModel([call("transfer_to_billing")]),
    handoffs: [billing],
  });
  const fleet = fleetOn(context, kind, [triage]);
  const [server] = await Promise.all([fleet.server(), fleet.worker()]);
  const [{ runId, id }] = (await server.run("triage", "Refund me")).requests;
  const { events, done } = watch(await server.respond(runId, id, { approve: true, input: { cents: 400 } }));
  await until(() => expect(events.find(({ type }) => type === "tool.progress")?.data).toEqual(report));
  seen.resolve();
  expect([(await done).at(-1).text, paid, fleet.errors]).toEqual(["Paid.", [["default", 400]], []]);
});
