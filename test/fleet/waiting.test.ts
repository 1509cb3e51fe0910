import { agentTool, defineAgent } from "tsmanus";
import { scriptedModel } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { storeAt } from "../support/databases.js";
import { call } from "../support/runtime.js";
import { until } from "../support/until.js";
import { planOf, scriptedTeam } from "../team/support.js";
import { playScenario, shop, untilRun } from "../waiting/scenario.js";
import { HOUR, storedJobs } from "../waiting/support.js";
import { fleetOn, QUEUES } from "./support.js";

describe.each(QUEUES)("two workers on %s", (kind) => {
  it("share waits, signals, schedules, notices and a workflow", async (context) => {
    const made = shop();
    const { agents, clock, notify } = made;
    const { worker, url, errors } = fleetOn(context, kind, agents);
    const store = await storeAt(url);
    await playScenario(made, [await worker({ clock, notify }), await worker({ clock, notify })], store);
    expect(errors).toEqual([]);
  });

  it("go on with waits in a team and in an agent tool, after the worker that began them has left", async (context) => {
    const { clerk, clock, asked } = shop();
    const tools = [agentTool(clerk)];
    const { team } = scriptedTeam({
      planner: planOf({ pay: [], rest: [] }),
      tools: [...tools, clerk.tools![1]],
      worker: ({ result, task }) => result ?? (task === "pay" ? call("clerk", { task: "refund team" }) : call("nap")),
    });
    const model = scriptedModel(({ messages }: any) => messages[2]?.content ?? call("clerk", { task: "refund desk" }));
    const desk = defineAgent({ name: "desk", model, tools });
    const { server, worker, url, errors } = fleetOn(context, kind, [team, desk]);
    const [api, first] = [await server({ clock, recover: false }), await worker({ clock })];
    const [inTeam, atDesk] = await Promise.all([api.run("team", "Go."), api.run("desk", "Go.")]);
    const waitsOf = ({ waits }: any) => waits.map(({ signal, tool }) => signal ?? tool).sort();
    expect([waitsOf(inTeam), waitsOf(atDesk)]).toEqual([["nap", "refund:team"], ["refund:desk"]]);
    await first.close();

    await api.signal("refund:desk", "paid");
    await Promise.all([worker({ clock }), worker({ clock })]);
    await untilRun(api, atDesk, { status: "completed", text: "paid" });
    await api.signal("refund:team", "paid");
    await untilRun(api, inTeam, { status: "waiting", waits: [{ tool: "nap" }] });
    await clock.advance(HOUR);
    await until(async () => {
      await clock.advance(1_000);
      expect(await api.get(inTeam.runId)).toMatchObject({ status: "completed", text: "The answer." });
    });
    expect([asked.sort(), await storedJobs(await storeAt(url)), errors]).toEqual([["desk", "team"], [], []]);
  });
});
