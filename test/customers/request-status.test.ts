import { agentTool, defineAgent } from "tsmanus";
import { fakeClock, scriptedModel } from "tsmanus/testing";
import { expect, it } from "vitest";
import { authenticate, refundTool, served } from "../server/support.js";
import { call } from "../support/runtime.js";
import { HOUR, START } from "../waiting/support.js";

const asksFor = (name, input) => (request) => (request.messages.length > 1 ? "Done." : call(name, input));

async function shop({ inChild = false, ...options } = {}) {
  const { paid, refund } = refundTool();
  const script = asksFor("refund", { cents: 900 });
  const clerk = defineAgent({ name: "clerk", model: scriptedModel(script), tools: [refund] });
  const clock = fakeClock(START);
  const settings = { clock, server: { authenticate }, ...options };
  const { api } = inChild
    ? await served(asksFor("clerk", { task: "Refund" }), [agentTool(clerk)], settings)
    : await served(script, [refund], settings);
  const [ann, mia] = [api.as("t/ann"), api.as("t/mia/approver")];
  async function ask() {
    const { runId, requests } = await ann.run("Refund my secret");
    const { id } = requests[0];
    return { runId, id, answer: (body) => mia.post(`/v1/runs/${runId}/requests/${id}`, body) };
  }
  return { api, ann, mia, paid, clock, ask };
}

it.for([false, true])("tells what has become of a request; in a child: %s", async (inChild) => {
  const { api, ann, mia, clock, ask } = await shop({ inChild });
  const [denied, cancelled, left] = [await ask(), await ask(), await ask()];
  const statusOf = async ({ id }, who = mia) => (await who.get(`/v1/requests/${id}`)).body;
  expect(await statusOf(left)).toEqual({ status: "open" });
  await denied.answer({ approve: false, reason: "No" });
  await ann.post(`/v1/runs/${cancelled.runId}/cancel`);
  await clock.advance(25 * HOUR);
  const decision = { by: "mia", at: START, answer: { approve: false, reason: "No" }, request: { requester: "ann" } };
  expect(await statusOf(denied, ann)).toMatchObject({ status: "answered", decision });
  expect([await statusOf(cancelled), await statusOf(left)]).toEqual([{ status: "withdrawn" }, { status: "expired" }]);
  for (const who of ["t/bo", "other/mia/approver,admin"])
    expect((await statusOf(denied, api.as(who))).code).toBe("not_found");
  expect((await statusOf({ id: `${denied.runId}.9.9.9` })).code).toBe("not_found");
});

it.for([false, true])("an approval with `seen` is refused after a new message; in a child: %s", async (inChild) => {
  const { ann, mia, paid, ask } = await shop({ inChild, redact: ["secret"] });
  const { runId, answer } = await ask();
  const read = async () => (await mia.get("/v1/requests")).body.requests[0].messages;
  const seen = await read();
  await ann.post(`/v1/runs/${runId}/messages`, { text: "Never mind." });
  expect(await answer({ approve: true, seen })).toMatchObject({ status: 409, body: { code: "request_changed" } });
  expect(await answer({ approve: true, seen: 2 })).toMatchObject({ status: 400, body: { field: "seen" } });
  expect(paid).toEqual([]);
  expect((await answer({ approve: true, seen: await read() })).status).toBe(200);
  await ann.result(runId);
  expect(paid).toHaveLength(1);
  expect((await mia.get("/v1/decisions")).body.decisions[0].answer).toEqual({ approve: true });
});

it("decisions and usage read times alike", async () => {
  const { api, ask } = await shop();
  await (await ask()).answer({ approve: false });
  const admin = api.as("t/root/admin");
  for (const [query, expected] of [
    ["from=2027-01-04&to=2027-01-04", true],
    ["to=2027-01-03", false],
    ["to=2027-01-04&timeZone=Pacific/Kiritimati", false],
    ["from=2027-01-04T20:00+08:00", true],
    ["from=2027-01-04T20:15:00%2B08:00", false],
    [`to=${START}`, false],
    [`from=${START / 1_000}`, "from"],
    ["to=2027-02-30", "to"],
    ["to=2027-01-04T09:00", "to"],
    ["from=2027-01-06&to=2027-01-04", "from"],
    ["timeZone=Mars", "timeZone"],
  ]) {
    const [decisions, usage] = [await admin.get(`/v1/decisions?${query}`), await admin.get(`/v1/usage?${query}`)];
    const found = [
      decisions.body.field ?? decisions.body.decisions.length > 0,
      usage.body.field ?? usage.body.total.input > 0,
    ];
    expect(found, `${query}`).toEqual([expected, expected]);
  }
});
