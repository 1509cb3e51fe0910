import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { agentTool, defineAgent, TSManusError } from "tsmanus";
import { crashTest, memoryStore, replay, saveRecording, scriptedModel } from "tsmanus/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { estimatePrompt } from "../../src/context/tokens.js";
import { scratchDir } from "../support/environment.js";
import { call, calls, collect, deferred, never, setUp, tool } from "../support/runtime.js";
import { pass, planOf, reject, scriptedTeam, setUpTeam, submit } from "../team/support.js";

const summaries = async (report) => (await report).differences.map(({ summary }) => summary);
const refundInput = z.object({ cents: z.int() });

/** A finished run with two reads, an approved refund and an answer. `today` replays it with changes. */
async function shop() {
  const ran: string[] = [];
  const look = tool("look", () => ran.push("look") && "x".repeat(600));
  const refund = tool("refund", () => ran.push("refund"), { effect: "external", input: refundInput, approval: true });
  const script = [calls("look", "look"), call("refund", { cents: 900 }), "Done."];
  const { runtime, agent, store, model } = setUp(script, [look, refund], { agent: { instructions: "One.\nTwo." } });
  const { runId, requests } = await runtime.run("a", "Go");
  await (await runtime.respond(runId, requests[0].id, { approve: true })).result();
  const today = ({ look: looks = {}, refund: refunds = {}, agent: changes = {}, ...options }: any = {}, settings?) => {
    const tools = [
      { ...look, ...looks },
      { ...refund, ...refunds },
    ];
    return replay({ store, runId }, { agents: [{ ...agent, tools, ...changes }], ...options }, settings);
  };
  return { today, ran, model, store, runId, agent, look };
}

describe("a replay", () => {
  test("of unchanged code finds nothing, and calls no model, tool, listener or store write", async () => {
    const { today, ran, model, store, runId } = await shop();
    const writes = [vi.spyOn(store, "append"), vi.spyOn(store, "renew"), vi.spyOn(store, "close")];
    const hook = vi.fn();
    const queue = new Proxy({}, { get: () => hook });
    const memory = { tools: [], brief: hook, close: hook };
    const spy = { name: "spy", onEvent: hook, onDrive: hook, wrapModel: hook, wrapTool: hook, close: hook };
    const agent = { memory, route: hook, lightModel: { id: "light", generate: hook }, fallback: { rules: hook } };
    const report = await today({ store, queue, extensions: [spy], agent, refund: { reconcile: hook } });
    await sleep(20);
    expect(report).toEqual({ runId, steps: 3, calls: 3, differences: [] });
    expect(ran).toEqual(["look", "look", "refund"]);
    expect(model.requests).toHaveLength(3);
    for (const each of [hook, ...writes]) expect(each).not.toHaveBeenCalled();
  });

  test("shows the lines of the instructions that are new, once", async () => {
    const { today, runId } = await shop();
    const summary = "The system prompt differs from line 2 on (lines new: 1, gone: 1).";
    expect((await today({ agent: { instructions: "One.\nThree." } })).differences).toEqual([
      { kind: "prompt", runId, agent: "a", step: 1, summary, recorded: "Two.", now: "Three." },
    ]);
  });

  test.each([
    [{ look: { description: "New." } }, ["The description of look differs."]],
    [{ extensions: [{ name: "x", tools: [tool("more", () => "")] }] }, ["The tool more is now offered."]],
    [{ look: { maxOutputChars: 300 } }, ["The model is shown another part of the output of look."]],
    [{ refund: { approval: false } }, ["The call of refund now runs; in the recording it waits for approval."]],
    [{ refund: { effect: "write" } }, ["The call of refund runs as before, but with other content."]],
    [{ look: { approval: true } }, ["The call of look now waits for approval; in the recording it runs."]],
    [{ agent: { limits: { maxSteps: 2 } } }, ["The run now fails (max_steps); in the recording it asks the model."]],
    [{ agent: { name: "b" } }, ["There is no agent named a."]],
  ])("sees the change %j", async (change, expected) => {
    const { today, ran } = await shop();
    expect(await summaries(today(change))).toEqual(expected);
    expect(ran).toHaveLength(3);
  });

  test("goes on after a difference, in the order of the run", async () => {
    const { today } = await shop();
    const { differences } = await today({ refund: { input: z.object({ cents: z.int().max(500) }) }, redact: ["500"] });
    expect(differences.slice(0, 2)).toMatchObject([
      { kind: "prompt", step: 1, summary: "The schema of refund differs." },
      {
        kind: "call",
        step: 2,
        callId: "2.1",
        summary: "The call of refund now is invalid; in the recording it waits for approval.",
        recorded: '{"cents":900}',
        now: expect.stringContaining("<=[redacted]"),
      },
    ]);
  });

  test("sees a new policy, and a tool that is gone", async () => {
    const { today, look } = await shop();
    const policy = { check: ({ tool }) => (tool === "look" ? "deny" : undefined) };
    expect(await summaries(today({ policy }))).toEqual(["The call of look now is denied; in the recording it runs."]);
    expect(await summaries(today({ agent: { tools: [look] } }))).toEqual([
      "The tool refund is no longer offered.",
      "The call of refund now goes to no tool; in the recording to refund.",
    ]);
  });

  test("runs wrapTool only when asked to, and still no tool", async () => {
    const { today, ran } = await shop();
    const wrapTool = (made, next) => (made.callId === "1.2" ? { status: "denied", output: "No." } : next(made));
    const options = { extensions: [{ name: "guard", wrapTool }] };
    expect(await summaries(today(options))).toEqual([]);
    expect((await today(options, { middleware: true })).differences).toMatchObject([{ callId: "1.2", now: "No." }]);
    expect(ran).toHaveLength(3);
  });
});

describe("unchanged code replays without a difference", () => {
  async function expectSame({ store, agent }, runId, options = {}) {
    const report = await replay({ store, runId }, { agents: [agent], ...options });
    expect(report.differences).toEqual([]);
    return report;
  }

  test("with earlier runs, bad calls, denials, questions, messages and notes, long after", async () => {
    const [inTool, inModel, gate] = [deferred(), deferred(), deferred()];
    const sent = deferred();
    const tools = [
      tool("pay", () => "paid", { effect: "external", approval: true, input: refundInput }),
      tool("ask", (_, ctx) => ctx.ask("Which?")),
      tool("slow", () => inTool.resolve() ?? gate.promise),
      tool("broken", () => Promise.reject(new Error("down"))),
      tool("run", () => "", { effect: "exec" }),
      tool("cached", () => "kept", { cache: true }),
    ];
    const setup = setUp(
      [
        "Hello.",
        calls(["pay", { cents: "x" }], "nothing", "broken", "run", "cached"),
        calls(["cached", {}], ["pay", '{"cents": 1']),
        calls(["pay", { cents: 1 }], ["pay", { cents: 2 }], "ask"),
        calls("slow", "cached"),
        () => inModel.resolve() ?? sent.promise.then(() => ""),
        "",
        "Done.",
        "A later run.",
      ],
      tools,
    );
    const { runtime } = setup;
    await runtime.run("a", "Hi", { sessionId: "s" });
    const run = await runtime.start("a", "Go", { sessionId: "s" });
    for (const answer of [{ approve: true }, { approve: false, reason: "No" }, { text: "This" }])
      await runtime.respond(run.id, (await run.result()).requests[0].id, answer);
    await inTool.promise;
    await run.send("Hurry");
    gate.resolve();
    await inModel.promise;
    await run.send("Please");
    sent.resolve();
    expect((await run.result()).text).toBe("Done.");
    await runtime.run("a", "More", { sessionId: "s" });
    vi.spyOn(Date, "now").mockReturnValue(Date.now() + 1e10);
    expect(await expectSame(setup, run.id).finally(() => vi.restoreAllMocks())).toMatchObject({ steps: 7 });
  });

  test.each([
    ["stuck", () => call("look"), {}],
    ["max_steps", () => call("look"), { maxSteps: 2 }],
    ["token_budget", () => ({ ...call("look"), usage: { input: 90, output: 20 } }), { tokenBudget: 100 }],
    ["token_budget", () => "word ".repeat(500), { tokenBudget: 100 }],
    ["model_error", () => new Error("down"), { modelRetries: 0 }],
    ["output_limit", () => ({ text: "Cut", truncated: true }), {}],
  ])("for a run that failed with %s", async (reason, script, limits) => {
    const setup = setUp(script, [tool("look", () => "")], { agent: { limits } });
    const result = await setup.runtime.run("a", "Go");
    expect(result.reason).toBe(reason);
    await expectSame(setup, result.runId);
  });

  test("for a run that was cancelled in a call", async () => {
    const started = deferred();
    const pay = tool("pay", () => started.resolve() ?? never(), { effect: "external" });
    const setup = setUp([calls("pay", "pay")], [pay]);
    const run = await setup.runtime.start("a", "Go");
    await started.promise;
    await run.cancel();
    await expectSame(setup, run.id);
  });

  test("with citations and an answer that is sent back, until the output schema changes", async () => {
    const cite = ({ messages }) => call("final_answer", { note: /\[src_\w+\]/.exec(messages[2].content)![0] });
    const agent = { citations: true, output: z.object({ note: z.string() }) };
    const setup = setUp([call("look"), "Plain text", cite], [tool("look", () => "seen")], { agent });
    const { runId, sources } = await setup.runtime.run("a", "Go");
    expect(sources).toHaveLength(1);
    await expectSame(setup, runId);
    const agents = [{ ...setup.agent, output: undefined }];
    expect(await summaries(replay({ ...setup, runId }, { agents }))).toContain(
      "The run now completes; in the recording it sends the model a note.",
    );
  });

  test.each([3_000, 100_000])("with compactions and many tools, in a stated window of %i", async (contextWindow) => {
    let page = 0;
    const script = (request) => {
      const input = Math.ceil(estimatePrompt(request));
      if (input > 3_000) return new TSManusError("context_overflow", "too long");
      if (request.tools.length === 0) return "Pages were listed.";
      return {
        ...(++page > 40 ? { text: "Done." } : call(`list_${page % 25}`, { page })),
        usage: { input, output: 9 },
      };
    };
    const tools = Array.from({ length: 25 }, (_, n) => tool(`list_${n}`, ({ page }) => `row ${page} `.repeat(60)));
    const agent = { limits: { maxSteps: 50 }, compaction: { summariseAfterSteps: 5 } };
    const setup = setUp(script, tools, { agent, model: { contextWindow } });
    const run = await setup.runtime.start("a", "List it");
    const compactions = (await collect(run.events())).filter(({ type }) => type === "context.compacted");
    expect(compactions.map(({ trigger }) => trigger)).toEqual(expect.arrayContaining(["size", "run_end"]));
    expect(compactions.map(({ method }) => method)).toContain("summary");
    await expectSame({ ...setup, agent: { ...setup.agent, model: scriptedModel([]) } }, run.id);
    const agents = [{ ...setup.agent, compaction: { maxTurns: 3 } }];
    expect((await summaries(replay({ ...setup, runId: run.id }, { agents })))[0]).toBe(
      "The run now compacts its history; in the recording it asks the model.",
    );
  });

  test("after a crash at any write, with a child", async () => {
    const { cases } = await crashTest(() => {
      const pay = tool("pay", () => "paid", { effect: "external", approval: true, businessKey: () => "k" });
      const model = scriptedModel([calls("look", "pay"), "Paid."]);
      const child = defineAgent({ name: "child", model, tools: [tool("look", () => ""), pay] });
      const parent = scriptedModel([call("child", { task: "Pay" }), "Done."]);
      const agent = defineAgent({ name: "a", model: parent, tools: [agentTool(child)] });
      const store = memoryStore();
      const check = async ({ runId }) => expect((await expectSame({ store, agent }, runId)).steps).toBe(4);
      return { agents: [agent], store, input: "Go", check };
    });
    expect(cases).toBeGreaterThan(50);
  });

  test("for a team with a rejection, a failed task and an approval, until a role or the pace changes", async () => {
    const reviewed = new Set();
    const settings = {
      orchestrator: [submit({ a: [], b: [], c: [], d: ["a", "b"] }), submit({ a: [], b: [], e: ["a"] })],
      tools: [tool("pay", () => "paid", { effect: "external", approval: true })],
      worker: ({ task, result }) => (task === "c" ? "" : task === "b" && !result ? call("pay") : `${task} done`),
      critic: ({ task }) => (task === "a" && !reviewed.has(task) && reviewed.add(task) ? reject("More") : pass),
    };
    const { runtime, store, team } = setUpTeam(settings);
    const { runId, requests } = await runtime.run("team", "Go");
    const result = await (await runtime.respond(runId, requests[0].id, { approve: true })).result();
    expect(result.status).toBe("completed");
    expect((await expectSame({ store, agent: team }, runId)).steps).toBeGreaterThan(15);

    const today = (changes) => replay({ store, runId }, { agents: [scriptedTeam({ ...settings, ...changes }).team] });
    const { differences } = await today({ roles: { critic: { instructions: "Be strict." } } });
    expect(differences).toMatchObject([{ kind: "prompt", agent: "team/critic", step: 1 }]);
    expect(differences[0].runId).not.toBe(runId);
    expect((await today({ concurrency: 1 })).differences[0]).toMatchObject({ kind: "course", agent: "team" });
    await expect(replay({ store, runId: differences[0].runId }, { agents: [team] })).rejects.toThrow(runId);
  });

  test("for a team whose tasks end while it decides", async () => {
    const planner = planOf(Object.fromEntries([..."abcdefghij"].map((id) => [id, []])));
    const store = memoryStore();
    const append = store.append.bind(store);
    // The team's move waits its turn behind the children's reports.
    store.append = (write) => sleep(1).then(() => append(write));
    const { runtime, team } = setUpTeam({ planner }, { store });
    await expectSame({ store, agent: team }, (await runtime.run("team", "Go")).runId);
  });
});

describe("a recording", () => {
  async function saved() {
    const { store, runId, agent } = await shop();
    const path = join(scratchDir(), "run.jsonl");
    await saveRecording(path, { store, runId });
    return { path, text: readFileSync(path, "utf8"), options: { agents: [agent] }, run: { store, runId } };
  }

  test("replays without its store, also with CRLF and a BOM, and is never overwritten", async () => {
    const { path, text, options, run } = await saved();
    await expect(saveRecording(path, run)).rejects.toMatchObject({ code: "invalid_input" });
    writeFileSync(path, `\ufeff${text.replaceAll("\n", "\r\n")}\r\n`);
    expect(await replay(path, options)).toMatchObject({ steps: 3, differences: [] });
  });

  test.each([
    [(text) => text.slice(0, -20), /damaged: entry \d+ is not whole/],
    [(text) => text.replace(/.*\n$/, ""), /damaged: it has \d+ of its/],
    [(text) => text.replace('"version":2', '"version":3'), /version 3.*Upgrade/],
    [(text) => text.replace('"callId":"1.1"', '"callId":"7.1"'), /Entry \d+ .* cannot be read/],
    [() => "", /is not a recording/],
  ])("that is spoilt is refused (%#)", async (spoil, message) => {
    const { path, text, options } = await saved();
    writeFileSync(path, spoil(text));
    await expect(replay(path, options)).rejects.toThrow(message);
  });

  test("of version 1 is still read", async () => {
    const { agent } = await shop();
    const path = join(import.meta.dirname, "fixtures/shop-v1.jsonl");
    expect(await replay(path, { agents: [agent] })).toMatchObject({ steps: 3, calls: 3, differences: [] });
  });
});
