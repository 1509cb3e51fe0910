import { Webhook } from "standardwebhooks";
import { describe, expect, it } from "vitest";
import { clientOf, listen } from "../server/support.js";
import { freshStoreUrl } from "../support/databases.js";
import { until } from "../support/until.js";
import { NO_MODEL, printedCommands, project } from "./support.js";

const CONFIG = `
import { execFileSync } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { agentTool, defineAgent, defineTool, defineWorkflow } from "tsmanus";
import { scriptedModel } from "tsmanus/testing";

const tool = (name, execute, rest) => defineTool({ name, description: name, input: { type: "object" }, effect: "write", execute, ...rest });
const pay = tool("pay", ({ order }, ctx) => ctx.waitFor(order, { timeoutMs: 3_600_000 }), { effect: "external" });
const plan = tool("plan", (_, ctx) => void ctx.schedule({ id: "nightly", input: "Check.", cron: "0 2 * * *", timeZone: "Asia/Shanghai" }));
const [listed, unlisted, called] = ["listed", "unlisted", "called"].map((name) => defineAgent({ name, model: scriptedModel(() => "Own.") }));
const workflow = (name, run, rest) => defineWorkflow({ name, run, ...rest });
export default {
  agents: [
    workflow("refund", async (order, flow) => {
      const rate = await flow.step("rate", () => 7);
      return "Bank: " + JSON.stringify(await flow.tool(pay, { order })) + " at " + rate;
    }),
    workflow("nap", async (_, flow) => (await flow.sleep(400), "Awake.")),
    workflow("slow", (_, flow) => flow.step("hold", () => setTimeout(1_600, "Held."))),
    workflow("planner", (_, flow) => flow.tool(plan, {})),
    workflow("ask", (_, flow) => flow.ask("Which?")),
    workflow("env", (_, flow) => flow.step("env", () => execFileSync("env", { encoding: "utf8" }))),
    workflow("typed", ({ cents }) => ({ cents }), { input: { type: "object", required: ["cents"] } }),
    workflow("agents", async (_, flow) => {
      const texts = [(await flow.agent(listed, "A")).text, (await flow.agent(unlisted, "B")).text];
      return [...texts, await flow.tool(agentTool(called), { task: "C" })].join(" ");
    }, { agents: [listed] }),
  ],
};`;

/** No model and no key is set, unless `env` does so. */
async function workflows(env = {}) {
  const p = await project(() => "Served.");
  p.write("tsmanus.config.mjs", CONFIG);
  const options = { env: { ...NO_MODEL, ...env } };
  return { p, options, run: (...args) => p.run(args, options), json: (...args) => p.json(args, options) };
}

const isDue = ({ waits }) => until(() => expect(Date.now()).toBeGreaterThan(waits[0].until));

describe("a run that waits", () => {
  it("says for what in run, runs and show, and goes on with the printed command", async () => {
    const { p, options, run, json } = await workflows();
    const started = await run("run", "--", "-退款:1");
    const [{ runId }] = await json("runs");
    const [listed, shown] = [await run("runs"), await run("show", runId)];
    expect([started.code, listed.code, shown.code]).toEqual([3, 0, 0]);
    for (const text of [started.stderr, listed.stdout, shown.stdout])
      expect(text).toMatch(/pay waits for the signal "-退款:1" until \d{4}-\d\d-\d\d \d\d:\d\d:\d\d/);
    for (const text of [started.stderr, shown.stdout]) {
      expect(text).toMatch(/<- step rate \d+ms\n {4}7\n-> pay order="-退款:1"\n/);
      expect(text).toContain("waiting · 2 steps");
      expect(text).not.toMatch(/business key|· none/);
    }
    const [command] = printedCommands(started.stderr, "signal");
    const woken = await p.shell(command.replace("PAYLOAD_AS_JSON", `'{"paid":true}'`), options);
    expect(woken).toMatchObject({ code: 0, stdout: 'Bank: {"paid":true} at 7\n' });
    expect(woken.stderr).toContain("<- pay from signal");
    expect(woken.stderr).not.toContain("step rate");
  });

  it("takes a signal that came early, once for each key, and never into a store that is not there", async () => {
    const { run, json } = await workflows();
    expect(await run("signal", "s")).toMatchObject({ code: 2, stderr: expect.stringContaining("no store at") });
    expect(await run("signal", "s", "paid")).toMatchObject({ code: 2, stderr: expect.stringContaining("be JSON") });
    const { runId } = await json("run", "s");
    const send = (key) => json("signal", "s", "1", "--idempotency-key", key);
    expect(await send("a")).toMatchObject({ runIds: [runId], results: [{ text: "Bank: 1 at 7" }] });
    expect(await send("a")).toEqual({ isRepeat: true, runIds: [], results: [] });
    expect((await run("signal", "s", "2")).stdout).toContain("It is kept");
    expect((await json("run", "s")).text).toBe("Bank: 2 at 7");
  });

  it("is left alone by other commands when it is due, and is woken by resume and recover", async () => {
    const { run, json } = await workflows();
    const [first, second] = [await json("run", "Go", "--agent", "nap"), await json("run", "Go", "--agent", "nap")];
    await isDue(second);
    // It lasts past the time of a scheduler's first sweep.
    expect((await json("run", "Go", "--agent", "slow")).text).toBe("Held.");
    expect(await json("runs", "--status", "waiting")).toHaveLength(2);
    expect(await run("resume", first.runId)).toMatchObject({ code: 0, stdout: "Awake.\n" });
    expect((await json("recover")).resumed).toMatchObject([{ runId: second.runId, text: "Awake." }]);
  });
});

it("leaves woken and scheduled runs to a worker, and follows them", async (context) => {
  const url = freshStoreUrl(context, "redis");
  const { p, options, json } = await workflows({ TSMANUS_STORE: url, TSMANUS_QUEUE: url });
  const [server, worker] = [p.start(["serve", "--port", "0"], options), p.start(["worker"], options)];
  const api = clientOf(await until(() => /Listening on (\S+)\n/.exec(server.seen.stderr)![1]));
  const [first] = [await api.run("a"), await api.run("b")];
  await api.post("/v1/signals/a", "1");
  expect((await api.result(first.runId)).text).toBe("Bank: 1 at 7");
  expect((await json("signal", "b", "2")).results).toMatchObject([{ text: "Bank: 2 at 7" }]);
  await api.post("/v1/schedules", { agent: "nap", input: "Go", at: Date.now() });
  await until(() => expect(worker.seen.stderr.match(/"status":"completed"/g)).toHaveLength(3));
});

it("lists and removes schedules", async () => {
  const { run, json } = await workflows();
  await run("run", "Go", "--agent", "planner");
  expect((await run("schedules")).stdout).toMatch(/nightly +host +planner +0 2 \* \* \* \(Asia\/Shanghai\) +20\d\d-/);
  const wrong = await run("unschedule", "nightly", "--user", "ann");
  expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining("one of: host") });
  expect((await run("unschedule", "nightly")).code).toBe(0);
  expect(await json("schedules")).toEqual([]);
});

describe("workflows", () => {
  it("take JSON as the goal, beside a file too, and refuse chat and --team", async () => {
    const { p, run, json } = await workflows();
    p.write("a.csv", "a");
    expect((await json("run", '{"cents":9}', "--agent", "typed", "-f", "a.csv")).output).toEqual({ cents: 9 });
    const refusals = [await run("chat", "--agent", "typed"), await run("run", "Go", "--team")];
    expect(refusals).toMatchObject([
      { code: 2, stderr: expect.stringContaining("takes an object") },
      { code: 2, stderr: expect.stringContaining('from the workflow "refund"') },
    ]);
  });

  it("have doctor ask only the models of the agents that they list", async () => {
    const { p, json } = await workflows();
    const models = async () => (await json("doctor")).filter(({ check }) => check === "model");
    expect(await models()).toMatchObject([{ ok: true, detail: expect.stringContaining("replied") }]);
    p.write("tsmanus.config.mjs", CONFIG.replace("{ agents: [listed] }", "{}"));
    expect(await models()).toMatchObject([{ ok: true, detail: expect.stringContaining("none to try") }]);
  });

  it("give the named model to every agent that they start, listed or not", async () => {
    const { p, run } = await workflows();
    const own = await run("run", "Go", "--agent", "agents");
    expect(own.stdout).toBe("Own. Own. Own.\n");
    expect(own.stderr).toContain("-> agent listed A\n<- agent listed\n    Own.\n");
    const replaced = await p.run(["run", "Go", "--agent", "agents"]);
    expect(replaced.stdout).toBe("Served. Served. Served.\n");
    expect(replaced.stderr.match(/LLM_MODEL is set/g)).toHaveLength(1);
  });
});

describe("TSMANUS_WEBHOOK_URL", () => {
  const secret = Buffer.from("thirty-two bytes that are secret").toString("base64");

  it("has a one-shot command store its notice, which serve then sends with a link", async () => {
    const got: any[] = [];
    let status = 500;
    const origin = await listen(async (request, response) => {
      got.push(new Webhook(secret).verify(Buffer.concat(await request.toArray()), request.headers));
      response.writeHead(status).end();
    });
    const env = { TSMANUS_WEBHOOK_URL: `${origin}/private?key=private`, TSMANUS_WEBHOOK_SECRET: secret };
    const { p, options, run, json } = await workflows(env);
    const { runId, requests } = await json("run", "Go", "--agent", "ask");
    const listed = await run("notices");
    expect(listed.stdout).toContain(`  The webhook at ${origin} answered 500.`);
    status = 200;
    const { seen } = p.start(["serve", "--port", "0"], options);
    const url = await until(() => /Listening on (\S+)/.exec(seen.stderr)![1]);
    const link = `${url}/#/inbox/${requests[0].id}`;
    await until(() => expect(got[1]).toMatchObject({ id: got[0].id, type: "request.opened", link }));
    await run("cancel", runId);
    expect(got.at(-1)).toMatchObject({ type: "run.finished", run: { status: "cancelled" } });
    const inherited = await run("run", "Go", "--agent", "env");
    expect(inherited.stdout).toContain("PATH=");
    expect(inherited.stdout + listed.stdout + seen.stderr).not.toMatch(/WEBHOOK_|private/);
  });

  it.each([
    [{}, "Set both"],
    [{ TSMANUS_WEBHOOK_SECRET: "private" }, "secret must be 24 bytes"],
  ])("is refused with %j", async (env, why) => {
    const { run } = await workflows({ TSMANUS_WEBHOOK_URL: "https://example.com/private", ...env });
    const { code, stderr } = await run("runs");
    expect([code, stderr.includes(why), stderr.includes("private")]).toEqual([2, true, false]);
  });
});
