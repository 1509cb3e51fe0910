import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { crashTest, memoryStore } from "tsmanus/testing";
import { describe, expect, it, vi } from "vitest";
import { copyPackage } from "../../scripts/soak/guards.mjs";
import { scratchDir } from "../support/environment.js";
import { call, calls, never, tool } from "../support/runtime.js";
import { booking, caseOf } from "./support/shop.js";
import { has, intercepted } from "./support/stores.js";

const charging = (settings = {}, rest = {}) =>
  caseOf([call("charge"), "Done."], [booking("charge", [], settings)], rest);

async function brokenBy(setUp, options = {}) {
  const error = await crashTest(setUp, options).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "promise_broken" });
  return error.message;
}

describe("the crash kit", () => {
  it("runs five faults at each write, each on a fresh case, and keeps a scripted list in step", async () => {
    let checked = 0;
    const report = await crashTest(() => {
      const given = charging();
      const check = () => {
        given.agents[0].model.assertDone();
        checked++;
      };
      return { ...given, check };
    });
    expect(report.writes).toBeGreaterThanOrEqual(4);
    expect([report.cases, checked]).toEqual([report.writes * 5, report.writes * 5 + 1]);
  });

  it("lets a dead runtime tell and close nothing, and closes each store and extension once", async () => {
    const heard: string[][] = [];
    await crashTest(() => {
      const log: string[] = [];
      heard.push(log);
      const store = intercepted(memoryStore(), (_append, pass) => pass());
      store.close = async () => log.push("store closed");
      const onEvent = ({ type }) => type === "run.finished" && log.push(type);
      return charging({}, { store, extensions: [{ name: "log", onEvent, close: () => log.push("closed") }] });
    });
    // Where the last write lands and its process never learns of it, no listener hears of the end.
    expect(new Set(heard.map(String))).toEqual(new Set(["run.finished,closed,store closed", "closed,store closed"]));
  });

  it("names the write, the fault and the promise where a reconcile is wrong", async () => {
    expect(await brokenBy(() => charging({ reconcile: () => ({ happened: false }) }))).toMatch(
      /^Promise 2 .*charge ran to its end, but its reconcile says "refused"\.\nAt write 3 \(tool.finished charge\): the process dies before it\.$/,
    );
    expect(await brokenBy(() => charging({ reconcile: () => ({ happened: true }) }))).toMatch(
      /charge never ran, but its reconcile says "ok"\.\nAt write 2 .*dies after it/,
    );
  });

  it("lets the host's check find a tool that is not as idempotent as it says", async () => {
    const message = await brokenBy(() => {
      const ledger: string[] = [];
      const check = () => expect(ledger.length, "charges").toBe(1);
      return caseOf([call("charge"), "Done."], [booking("charge", ledger, { idempotent: true })], { check });
    });
    expect(message).toMatch(/^Your check .*charges: expected 2 to be 1.*\nAt write 3/);
  });

  it("finds a request that middleware malforms", async () => {
    const wrapModel = (request, next) => next({ ...request, messages: request.messages.slice(0, 2) });
    expect(await brokenBy(() => charging({}, { extensions: [{ name: "trim", wrapModel }] }))).toMatch(
      /^Promise 4 .*charge has no result\.\nWith no fault/,
    );
  });

  it("gives up on a run that never ends", async () => {
    expect(await brokenBy(() => caseOf(never, []), { timeoutMs: 50 })).toContain("did not end within 50 ms");
  });

  it.each([
    ["a case in place of a function", charging(), {}, "needs a function"],
    ["no case", () => undefined, {}, "must return { agents, input }"],
    ["a misspelt member", () => charging({}, { chek: vi.fn() }), {}, '"chek" is not a setting'],
    ["too great a depth", charging, { depth: 4 }, "depth of crashTest must be a whole number from 1 to 3"],
    ["a script that is too short", () => caseOf([], []), {}, "fails even with no fault"],
    ["an unanswered question", () => caseOf([call("q")], [tool("q", (_, ctx) => ctx.ask("?"))]), {}, "answer(request)"],
  ])("refuses %s", async (_name, setUp: any, options, message) => {
    await expect(crashTest(setUp, options)).rejects.toMatchObject({
      code: "invalid_config",
      message: expect.stringContaining(message),
    });
  });
});

describe("the crash kit finds a store that", () => {
  function misreading(change) {
    const inner = memoryStore();
    const store = intercepted(inner, (_append, pass) => pass());
    store.read = async (...range) => (await inner.read(...range)).map(change);
    return store;
  }

  it("gives back other entries than it took", async () => {
    const store = () => misreading((entry) => (entry.type === "tool.finished" ? { ...entry, output: "" } : entry));
    expect(await brokenBy(() => charging({}, { store: store() }))).toContain("does not hold what it said");
  });

  it("drops claims, so that a repeated start makes a second run", async () => {
    const store = () => intercepted(memoryStore(), (append, pass) => pass({ ...append, claims: [] }));
    expect(await brokenBy(() => charging({}, { store: store() }))).toMatch(/^Durability .*\nAt write 1 .*dies after/);
  });

  it("hides orphans from recover", async () => {
    const store = () => {
      const inner = memoryStore();
      const hiding = intercepted(inner, (_append, pass) => pass());
      hiding.listRuns = async (query) => (query.tenant ? inner.listRuns(query) : []);
      return hiding;
    };
    expect(await brokenBy(() => charging({}, { store: store() }))).toContain("recover() did not pick up the run");
  });

  it("confirms an answer that it did not keep", async () => {
    const store = () =>
      intercepted(memoryStore(), (append, pass) => (has(append, "request.answered") ? "stored" : pass()));
    expect(await brokenBy(() => charging({ approval: true }, { store: store() }))).toMatch(
      /^Durability .*lost its confirmed answer/,
    );
  });
});

describe("on the built package", () => {
  /** Runs the kit in a process of its own, which must then end by itself. Resolves to what it printed. */
  async function runKit(guard: string | undefined, settings: string, turn) {
    const dir = scratchDir();
    copyPackage(dir, guard);
    const program = `
      import { crashTest, scriptedModel } from "tsmanus/testing";
      const base = { description: "", input: { type: "object" }, timeoutMs: 600_000 };
      const tools = [
        { ...base, name: "charge", effect: "external", execute: () => "ok", ${settings} },
        { ...base, name: "look", effect: "read", execute: () => "seen" },
        { ...base, name: "slow", effect: "read", execute: () => new Promise((done) => setTimeout(done, 5)) },
      ];
      const model = () => scriptedModel([${JSON.stringify(turn)}, "Done."]);
      const limits = { stepTimeoutMs: 600_000 };
      const outcome = await crashTest(() => ({ agents: [{ name: "a", model: model(), tools }], input: "go", limits, leaseMs: 600_000 }))
        .then(() => "kept", (error) => error.message);
      console.log(outcome);
      await new Promise(setImmediate);
      console.log("timers:", process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length);`;
    writeFileSync(join(dir, "kit.mjs"), program);
    return (await promisify(execFile)(process.execPath, ["kit.mjs"], { cwd: dir, timeout: 50_000 })).stdout;
  }

  it("the kit leaves no timer behind, and waits for no lease", async () => {
    expect(await runKit(undefined, "approval: true", calls("slow", "look", "charge"))).toBe("kept\ntimers: 0\n");
  });

  it.each([
    ["once-only", "", /^Promise 1 .*charge ran twice for one call/],
    ["unknown-outcome", "", /^Promise 2 .*charge ran to its end, but its result says "error"/],
    ["approval", "approval: true", /^Promise 3 .*charge ran without an approval of its own/],
    ["business-key", "businessKey: () => 'k'", /^Promise 1 .*charge ran twice for the business key "k"/],
    ["intent-first", "", /^Promise 1 .*charge ran before its intent was stored/],
    ["flush", "", /^Promise 1 .*charge ran before its intent was flushed/],
    ["approval-per-call", "approval: true", /^Promise 3 .*charge ran without an approval of its own/],
  ])("the kit fails with the guard %s taken out", async (guard, settings, message) => {
    expect(await runKit(guard, settings, calls("charge", "charge"))).toMatch(message);
  });
});
