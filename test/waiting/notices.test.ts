import { agentTool, defineAgent } from "tsmanus";
import { fakeClock, memoryStore, scriptedModel } from "tsmanus/testing";
import { expect, test, vi } from "vitest";
import { call, never, setUp, tool } from "../support/runtime.js";
import { ANN, BANK, HOUR, MANAGER, START, storedJobs, viewOf } from "./support.js";

const pay = tool("pay", () => "Paid.", { effect: "external", approval: true });

function scene(deliver: (notice, attempt) => unknown = () => {}, tools = [pay], options = {}) {
  const seen: any[] = [];
  const clock = fakeClock(START);
  const notify = (notice, attempt) => {
    seen.push(notice);
    return deliver(notice, attempt);
  };
  const script = ({ messages }) =>
    messages.at(-1).role === "tool" ? "Done, card 4242." : call(tools[0].name, { task: "4242" });
  const made = setUp(script, tools, { clock, notify, ...options });
  const admin = made.runtime.as(BANK);
  const failed = (attempts) =>
    vi.waitFor(
      async () => {
        const [notice] = await admin.notices();
        expect(notice).toMatchObject({ attempts, error: `try ${attempts}` });
        return notice;
      },
      { interval: 1 },
    );
  return { ...made, clock, seen, admin, failed, ann: made.runtime.as(ANN) };
}

test("a request and the run's end are each told once, and then leave the store", async () => {
  const { ann, runtime, seen, store, clock } = scene();
  const { runId, requests } = await ann.run("a", "go");
  expect(seen).toMatchObject([{ type: "request.opened", request: requests[0], run: { runId, ...ANN, agent: "a" } }]);
  await (await runtime.as(MANAGER).respond(runId, requests[0].id, { approve: true })).result();
  await vi.waitFor(async () => expect(await storedJobs(store)).toEqual([]));
  await clock.advance(HOUR);
  expect(seen.slice(1)).toMatchObject([
    { type: "run.finished", run: { status: "completed", text: "Done, card 4242." } },
  ]);
  expect(seen[0].id).not.toBe(seen[1].id);
});

test("a child's request is told once, as its root's, and its end is not", async () => {
  const helper = defineAgent({ name: "helper", model: scriptedModel([call("pay"), "Paid."]), tools: [pay] });
  const { runtime, seen } = scene(undefined, [agentTool(helper)] as any);
  const { runId } = await runtime.run("a", "go");
  await (await runtime.respond(seen[0].run.runId, seen[0].request.id, { approve: true })).result();
  expect(seen.map(({ type, run }) => [type, run.runId])).toEqual([
    ["request.opened", runId],
    ["run.finished", runId],
  ]);
});

test("a cancel is told, and so is the unknown outcome that it leaves", async () => {
  const { runtime, seen } = scene(undefined, [tool("t", (_, ctx) => ctx.waitFor("s"), { effect: "external" })]);
  await (await runtime.open((await runtime.run("a", "go")).runId)).cancel();
  expect(seen.map(({ request, run }) => request?.kind ?? run.status)).toEqual(["outcome", "cancelled"]);
});

test("it is redacted", async () => {
  const { ann, seen } = scene(undefined, [pay], { redact: ["4242"] });
  await ann.run("a", "My card is 4242");
  expect(JSON.stringify(seen)).not.toContain('4242"');
  expect(seen[0].request.input).toEqual({ task: "[redacted]" });
});

test("one that throws comes again with the same id, after growing pauses, until it is given up in sight", async () => {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  const { ann, seen, clock, failed } = scene(
    () => Promise.reject(new Error(`try ${seen.length}`)),
    [tool("t", (_, ctx) => ctx.ask("?"))],
  );
  await ann.run("a", "go");
  const pauses: number[] = [];
  for (let { nextAt } = await failed(1); nextAt !== undefined; { nextAt } = await failed(pauses.length + 1)) {
    pauses.push(nextAt - clock.now());
    await clock.advance(nextAt - clock.now());
  }
  expect(pauses.slice(0, 3)).toEqual([1_000, 2_000, 4_000]);
  expect(Math.round((clock.now() - START) / HOUR)).toBe(72);
  expect(new Set(seen.map(({ id }) => id)).size).toBe(1);
  await clock.advance(100 * HOUR);
  expect(seen).toHaveLength(84);
  expect(warn.mock.calls).toEqual([[expect.stringContaining("was given up after 84 attempts"), expect.anything()]]);
  await expect(ann.notices()).rejects.toMatchObject({ code: "forbidden" });
  warn.mockRestore();
});

test("one whose process died is delivered by another when its lease ends", async () => {
  const store = memoryStore();
  const frozen = fakeClock(START);
  const first = scene(never, [pay], { store, clock: frozen });
  await first.ann.run("a", "go");
  const second = scene(undefined, [pay], { store });
  await second.clock.advance(9_999);
  expect(second.seen).toEqual([]);
  await second.clock.advance(1);
  expect(second.seen).toEqual(first.seen);
});

test("a slow one keeps its lease, and one that hangs is aborted after 30 s", async () => {
  const signals: AbortSignal[] = [];
  const { ann, another, seen, clock, admin } = scene((_, { signal }) => {
    signals.push(signal);
    return never();
  });
  another();
  await ann.run("a", "go");
  for (let ms = 5_000; ms < 30_000; ms += 5_000) {
    await clock.advance(5_000);
    await vi.waitFor(async () => expect((await admin.notices())[0].nextAt).toBe(START + ms + 10_000));
  }
  expect([seen.length, signals[0].aborted]).toEqual([1, false]);
  await clock.advance(5_000);
  await vi.waitFor(async () => expect((await admin.notices())[0].error).toBe("It took over 30000 ms."));
  expect(signals[0].aborted).toBe(true);
});

test("a store without jobs says so at the start, and still sleeps", async () => {
  const store = viewOf(memoryStore(), { jobs: undefined });
  expect(() => scene(undefined, [pay], { store })).toThrow(/cannot keep notices.*add "jobs"/);
  const { runtime, clock } = scene(undefined, [tool("nap", (_, ctx) => ctx.sleep(HOUR))], { store, notify: undefined });
  await expect(runtime.signal("s")).rejects.toThrow("cannot keep signals");
  await expect(runtime.schedule({ agent: "a", input: "x", at: START })).rejects.toThrow("cannot keep schedules");
  const run = await runtime.start("a", "go");
  await run.result();
  await clock.advance(HOUR);
  expect((await run.result()).status).toBe("completed");
});
