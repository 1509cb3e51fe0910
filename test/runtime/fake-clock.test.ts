import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { TSManusError } from "tsmanus";
import { fakeClock } from "tsmanus/testing";
import { describe, expect, test, vi } from "vitest";
import { watchedClock } from "../support/clock.js";
import { projectRoot } from "../support/environment.js";
import { call, calls, collect, never, setUp, tool } from "../support/runtime.js";
import { untilTrue } from "../support/until.js";
import { setUpTeam } from "../team/support.js";

const DAY = 86_400_000;

describe("the fake clock", () => {
  test("fires the timers that are due, in order, and waits for them", async () => {
    const clock = fakeClock(new Date(5_000));
    const fired: string[] = [];
    clock.setTimer(20, () => new Promise(setImmediate).then(() => fired.push("second")));
    clock.setTimer(10, () => fired.push("first"));
    clock.setTimer(15, () => fired.push("cancelled"))();
    clock.setTimer(21, () => fired.push("later"));
    await clock.advance(20);
    expect([fired, clock.now(), clock.monotonic()]).toEqual([["first", "second"], 5_020, 20]);
  });

  test("refuses what is no time", async () => {
    expect(() => fakeClock(new Date("never"))).toThrow("takes a Date");
    for (const ms of [-1, Number.NaN, "1"])
      await expect(fakeClock().advance(ms as number)).rejects.toThrow("0 or more");
  });
});

describe("on a fake clock", () => {
  test("an approval expires after three days, and no sooner", async () => {
    const [clock, pay] = [fakeClock(0), vi.fn()];
    const tools = [tool("pay", pay, { effect: "external", approval: true })];
    const { runtime, results } = setUp([call("pay"), "No."], tools, { clock, policy: { approvalTtlMs: 3 * DAY } });
    const { runId } = await runtime.run("a", "Go");
    await clock.advance(3 * DAY - 1);
    expect([(await runtime.recover()).resumed, (await runtime.requests()).length]).toEqual([[], 1]);
    await clock.advance(1);
    await runtime.recover();
    const events = await collect((await runtime.open(runId)).events());
    expect([events[0].at, events.at(-1)]).toMatchObject([0, { type: "run.finished", at: 3 * DAY }]);
    expect([pay.mock.calls, results()]).toEqual([[], [expect.stringContaining("expired")]]);
  });

  test("a model and a tool are tried again after their pauses", async () => {
    const clock = watchedClock();
    const busy = new TSManusError("model_error", "Busy.", { retryable: true, retryAfterMs: 55_555 });
    const look = vi.fn().mockRejectedValueOnce(new Error("Down.")).mockReturnValue("seen");
    const tools = [tool("look", look, { retry: { delayMs: 44_444 } })];
    const { runtime, results } = setUp([busy, call("look"), "Done."], tools, { clock });
    const run = await runtime.start("a", "Go");
    for (const ms of [55_555, 44_444]) await clock.untilTimer(ms).then(() => clock.advance(ms));
    expect([(await run.result()).text, results()]).toEqual(["Done.", ["seen"]]);
  });

  test("a cancel ends the pause before a retry", async () => {
    const clock = watchedClock();
    const look = tool("look", () => Promise.reject(new Error("Down.")), { retry: { delayMs: 44_444 } });
    const run = await setUp([call("look")], [look], { clock }).runtime.start("a", "Go");
    await clock.untilTimer(44_444);
    await run.cancel();
    expect((await run.result()).status).toBe("cancelled");
  });

  test("a call gives up its wait for a busy tool after a minute", async () => {
    const clock = watchedClock();
    const look = vi.fn(never);
    const tools = [tool("look", look, { maxConcurrency: 1, timeoutMs: DAY })];
    const run = await setUp([calls(["look", { n: 1 }], ["look", { n: 2 }])], tools, { clock }).runtime.start("a", "Go");
    await untilTrue(() => look.mock.calls.length);
    await clock.untilTimer(60_000).then(() => clock.advance(60_000));
    for await (const event of run.events())
      if (event.type === "tool.finished") return expect(event.output).toContain("busy with too many other calls");
    expect.unreachable();
  });

  test("a planner that hangs is aborted", async () => {
    const clock = fakeClock();
    let signal: AbortSignal | undefined;
    const planner = (request) => {
      signal = request.signal;
      return never();
    };
    await setUpTeam({ planner, taskTimeoutMs: 44_444 }, { clock }).runtime.start("team", "Go");
    await untilTrue(() => signal);
    await clock.advance(44_443);
    expect(signal?.aborted).toBe(false);
    await clock.advance(1);
    expect(signal?.reason).toMatchObject({ name: "TimeoutError" });
  });
});

/** These wait for the store, for another process or for a workflow's own code, which a fake clock cannot hurry. */
const ON_REAL_TIME = [
  "runtime/children/ancestors.ts",
  "runtime/erasure/eraser.ts",
  "runtime/erasure/mark.ts",
  "runtime/events/watch.ts",
  "runtime/fleet/",
  "runtime/leases.ts",
  "runtime/local-engine.ts",
  "runtime/retrying-store.ts",
  "tools/business-keys.ts",
  "workflow/playback.ts",
];

test("no code of a run bypasses the runtime's clock", () => {
  const wallClock = /(?<!such as )Date\.now|new Date\(\)|performance\.now|systemClock\.now/;
  const realTimer = /systemClock\.|setTimeout|setInterval|AbortSignal\.timeout\(/;
  const bypassing = readdirSync(join(projectRoot, "src"), { recursive: true, encoding: "utf8" })
    .filter((path) => /^(runtime|agent|team|tools|workflow)\/.*\.ts$/.test(path))
    .filter((path) => {
      const code = readFileSync(join(projectRoot, "src", path), "utf8");
      return wallClock.test(code) || (realTimer.test(code) && !ON_REAL_TIME.some((start) => path.startsWith(start)));
    });
  expect(bypassing).toEqual([]);
});
