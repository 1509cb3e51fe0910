// Each fault meets an agent with no setting but its model and tools, over real HTTP and on real SQLite.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime, defineAgent, defineTool } from "tsmanus";
import { openaiCompatible } from "tsmanus/models";
import { sqliteStore } from "tsmanus/sqlite";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { watch } from "../fleet/support.js";
import { watchedClock } from "../support/clock.js";
import { scratchDir } from "../support/environment.js";
import { chunk, modelServer } from "../support/model-server.js";
import { deferred, never } from "../support/runtime.js";
import { untilTrue } from "../support/until.js";
import { stage } from "./support/stage.js";

const pay = (input: unknown = { cents: 1000 }, name = "pay_invoice") => ({ calls: [{ name, arguments: input }] });
const lookUp = (name = "look_up_order") => ({ calls: [{ name }] });
const SSE = { "content-type": "text/event-stream" };

/** A function among `replies` answers through the response itself. The last reply repeats. */
async function begin(replies: any[], look: (input, ctx) => unknown = () => "found", more: any[] = [], clock?) {
  const server = await modelServer(({ index }, response) => {
    const reply = replies[Math.min(index, replies.length - 1)];
    return typeof reply === "function" ? void reply(response, index) : reply;
  });
  const paid: number[] = [];
  const tools = [
    defineTool({ name: "look_up_order", description: "Find.", input: z.object({}), effect: "read", execute: look }),
    defineTool({
      name: "pay_invoice",
      description: "Pay.",
      input: z.object({ cents: z.int() }),
      effect: "external",
      execute: ({ cents }) => `payment ${paid.push(cents)}`,
    }),
    ...more,
  ];
  const agent = defineAgent({ name: "a", model: openaiCompatible({ baseURL: server.baseURL, model: "m" }), tools });
  const runtime = createRuntime({ agents: [agent], store: sqliteStore(join(scratchDir(), "runs.db")), clock });
  onTestFinished(() => runtime.close());
  const run = await runtime.start(agent, "go");
  const told = () =>
    server.requests.at(-1)!.body.messages.flatMap(({ role, content }) => (role === "tool" ? content : []));
  const completes = async () => expect(await run.result()).toMatchObject({ status: "completed", text: "Done." });
  return { run, paid, told, completes, requests: server.requests };
}

describe("arguments", () => {
  it("with a trailing comma are repaired", async () => {
    const { completes, paid } = await begin([pay('{"cents": 1000,}'), "Done."]);
    await completes();
    expect(paid).toEqual([1000]);
  });

  it.each([
    ["that are cut off", pay('{"cents": 10'), "cut off"],
    ["that the output limit cut off", { ...pay('{"cents": 10'), finish: "length" }, "output limit"],
    ["against the schema", pay({ cents: "a lot" }), "cents"],
    ["for a misspelt tool that has effects", pay({ cents: 10 }, "pay_invoce"), 'Did you mean "pay_invoice"'],
  ])("%s run nothing, and the model is told how to mend them", async (_name, reply, advice) => {
    const { completes, paid, told } = await begin([reply, pay(), "Done."]);
    await completes();
    expect(told()).toEqual([expect.stringContaining(advice), "payment 1"]);
    expect(paid).toEqual([1000]);
  });
});

describe("a tool", () => {
  it("that only reads is found under a misspelt name", async () => {
    const { completes, told } = await begin([lookUp("lookup_order"), "Done."]);
    await completes();
    expect(told()).toEqual(["found"]);
  });

  it("that throws is tried three times, and then the model reads its error", async () => {
    const look = vi.fn().mockRejectedValue(new Error("database gone"));
    const { completes, told } = await begin([lookUp(), "Done."], look);
    await completes();
    expect([look.mock.calls.length, told()]).toEqual([3, [expect.stringContaining("database gone")]]);
  });

  it("that hangs and ignores its signal is left behind after 30 seconds", async () => {
    const clock = watchedClock();
    const signals: AbortSignal[] = [];
    const hang = (_input, ctx) => signals.push(ctx.signal) && never();
    const { completes, told } = await begin([lookUp(), "Done."], hang, [], clock);
    for (const attempt of [0, 1, 2]) {
      if (attempt > 0) await clock.untilTimer(attempt * 1_000).then(() => clock.advance(attempt * 1_000));
      await untilTrue(() => signals[attempt]);
      await clock.advance(29_999);
      expect(signals[attempt].aborted).toBe(false);
      await clock.advance(1);
    }
    await completes();
    expect(told()).toEqual([expect.stringContaining("timed out after 30000 ms")]);
  });

  it("that returns 5 MB shows the model its head and tail", async () => {
    const { completes, told } = await begin([lookUp(), "Done."], () => `HEAD${"x".repeat(5_000_000)}TAIL`);
    await completes();
    expect(told()[0]).toMatch(/^HEAD.*TAIL/s);
    expect(told()[0].length).toBeLessThan(10_500);
  });

  const cycle: any = { id: 1 };
  cycle.self = cycle;
  it.each([
    ["undefined", undefined, "(no output)"],
    ["a BigInt", { id: 2n ** 64n }, '{"id":"18446744073709551616"}'],
    ["a cycle", cycle, '{"id":1,"self":"[circular]"}'],
  ])("that returns %s has a result that the model can read", async (_name, value, text) => {
    const { completes, told } = await begin([lookUp(), "Done."], () => value);
    await completes();
    expect(told()).toEqual([text]);
  });
});

describe("a provider", () => {
  it("that answers 429 is asked again, no sooner than it said", async () => {
    const times: number[] = [];
    const { completes } = await begin([
      (response) => {
        times.push(Date.now());
        response.writeHead(429, { "retry-after": "1" }).end('{"error":{"message":"Rate limit reached."}}');
      },
      (response) => {
        times.push(Date.now());
        response.writeHead(200, SSE).end(chunk({ content: "Done." }, "stop"));
      },
    ]);
    await completes();
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(990);
  });

  // The call looks whole, but only the end of the reply could say that it is.
  const call = { index: 0, id: "c", function: { name: "pay_invoice", arguments: '{"cents":10}' } };
  const half = chunk({ content: "Pay" }) + chunk({ tool_calls: [call] });

  it.each([
    ["dropped", (response) => response.writeHead(200, SSE).write(half, () => response.destroy())],
    ["closed early", (response) => response.writeHead(200, SSE).end(half)],
  ])("whose stream is %s is asked again, and the half reply runs nothing", async (_name, broken) => {
    const { completes, paid, requests } = await begin([broken, pay(), "Done."]);
    await completes();
    expect(paid).toEqual([1000]);
    expect(requests[1].body).toEqual(requests[0].body);
  });

  it("whose stream stalls is asked again after 60 seconds", async () => {
    const clock = watchedClock();
    const [closed, stalled] = [deferred(), deferred<any>()];
    const stall = (response) =>
      response
        .on("close", closed.resolve)
        .writeHead(200, SSE)
        .write(half, () => stalled.resolve(response));
    const { run, completes, paid } = await begin([stall, pay(), "Done."], undefined, [], clock);
    const seen = watch(run);
    await untilTrue(() => seen.text());
    await clock.advance(59_999);
    (await stalled.promise).write(chunk({ content: "Still here." }));
    await untilTrue(() => seen.text().endsWith("Still here."));
    await clock.advance(60_000);
    await clock.untilTimer(375, 500);
    await clock.advance(500);
    await Promise.all([closed.promise, completes()]);
    expect(paid).toEqual([1000]);
  });
});

it("a kill with one of two parallel tools done repeats only the other", async () => {
  const { actor, marks, entries, server } = await stage();
  const [first, second] = await Promise.all([actor({ hold: true }), actor()]);
  const runId = await first.ask("start", "look slow\nlook quick");
  await untilTrue(() => entries("tool.finished").length === 1 && marks().length === 2);
  await first.kill();

  expect(await second.finish("resume", runId)).toMatchObject({ status: "completed", text: "saw slow|saw quick" });
  expect(marks().sort()).toEqual(["quick", "slow", "slow"]);
  expect(server.requests).toHaveLength(2);
});

it("two writes in one turn run one after the other, in call order", async () => {
  let file = "";
  const append = defineTool({
    name: "append",
    description: "Append.",
    input: z.object({ text: z.string(), ms: z.int() }),
    effect: "write",
    async execute({ text, ms }) {
      file = await sleep(ms, file + text);
    },
  });
  const inputs = [
    { text: "first ", ms: 50 },
    { text: "second", ms: 0 },
  ];
  const turn = { calls: inputs.map((input) => ({ name: "append", arguments: input })) };
  await (await begin([turn, "Done."], undefined, [append])).completes();
  expect(file).toBe("first second");
});

it.each([
  ["is against the schema", pay({ cents: "a lot" })],
  ["names no tool", lookUp("teleport")],
  ["throws", lookUp()],
])("a model that repeats a call that %s is stopped within five model calls", async (_name, reply) => {
  const { run, requests } = await begin([reply], () => Promise.reject(new Error("database gone")));
  expect(await run.result()).toMatchObject({ status: "failed", reason: "stuck" });
  expect(requests.length).toBeLessThanOrEqual(5);
});
