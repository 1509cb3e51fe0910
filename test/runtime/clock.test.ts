import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { sqliteStore } from "tsmanus/sqlite";
import { memoryStore } from "tsmanus/testing";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { systemClock } from "../../src/core/clock.js";
import { stepWallClock } from "../support/clock.js";
import { scratchDir } from "../support/environment.js";
import { call, deferred, setUp, tool } from "../support/runtime.js";
import { untilTrue } from "../support/until.js";

const HOUR = 3_600_000;
const onDisk = () => sqliteStore(join(scratchDir(), "a.db"));
const once = ({ messages }) => (messages.at(-1).role === "tool" ? messages.at(-1).content : call("t"));

async function leased(store, leaseMs) {
  onTestFinished(() => store.close());
  const summary = { runId: "r", tenant: "t", user: "u", sessionId: "s", status: "running", requests: [] };
  const entries = [{ type: "run.noted", runId: "r", at: 1, seq: 1, text: "" }];
  const run = { summary, firstSeq: 1, lastSeq: 1, owner: "me" };
  await store.append({ tenant: "t", sessionId: "s", entries, run, leaseMs });
  return async () => (await store.getRun("r")).leased;
}

describe.each([
  ["back", -HOUR],
  ["forward", HOUR],
])("when the wall clock steps %s", (_, stepMs) => {
  it.each([
    ["SQLite", onDisk],
    ["memory", memoryStore],
  ])("a lease in %s lasts as long as it was given for", async (_, open) => {
    const [long, short] = [await leased(open(), 600_000), await leased(open(), 20)];
    stepWallClock(stepMs);
    expect(await long()).toBe(true);
    await untilTrue(async () => !(await short()));
  });

  it("the owner goes on renewing its leases", async () => {
    const [store, begun, paid] = [memoryStore(), deferred(), deferred<string>()];
    const execute = () => {
      begun.resolve();
      return paid.promise;
    };
    const pay = tool("t", execute, { effect: "external" });
    const run = await setUp(once, [pay], { store, leaseMs: 200 }).runtime.start("a", "Pay");
    await begun.promise;
    stepWallClock(stepMs);
    const renew = vi.spyOn(store, "renew");
    await untilTrue(() => renew.mock.calls.length >= 3);
    paid.resolve("paid");
    expect((await run.result()).text).toBe("paid");
  });

  it("a cached result is kept for its own time", async () => {
    let count = 0;
    const { runtime } = setUp(once, [tool("t", () => ++count, { cache: { ttlMs: stepMs > 0 ? 600_000 : 20 } })]);
    const read = async () => (await runtime.run("a", "Go", { sessionId: "s" })).text;
    await read();
    stepWallClock(stepMs);
    if (stepMs > 0) expect(await read()).toBe("1");
    else await untilTrue(async () => (await read()) !== "1");
  });
});

it("a SQLite lease from before a reboot has ended", async () => {
  const sinceBoot = vi.spyOn(systemClock, "sinceBoot").mockReturnValue(720 * HOUR);
  onTestFinished(() => sinceBoot.mockRestore());
  const isLeased = await leased(onDisk(), 10_000);
  sinceBoot.mockReturnValue(60_000);
  expect(await isLeased()).toBe(false);
});

it("cancelled timers of many lengths leave no memory behind, and keep no process alive", () => {
  const script = `
    import { createRuntime, defineWorkflow } from "tsmanus";
    import { memoryStore } from "tsmanus/testing";
    import { queryObjects } from "node:v8";
    const sleeper = defineWorkflow({ name: "sleeper", run: (ms, flow) => flow.sleep(Number(ms)) });
    const runtime = createRuntime({ agents: [sleeper], store: memoryStore() });
    for (let run = 0; run < 300; run++) {
      const { status } = await runtime.run(sleeper, String(${HOUR} + run * 1000));
      if (status !== "waiting") throw new Error(status);
    }
    // Node keeps one list for each length of timer.
    const TimersList = setTimeout(() => {}, 0)._idlePrev.constructor;
    console.log(queryObjects(TimersList));`;
  const lists = execFileSync(process.execPath, ["--no-warnings", "--input-type=module", "-e", script]);
  expect(Number(lists)).toBeGreaterThan(0);
  expect(Number(lists)).toBeLessThan(20);
});
