import { join } from "node:path";
import { sqliteStore } from "tsmanus/sqlite";
import { crashTest, scriptedModel } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { scratchDir } from "../support/environment.js";
import { call, calls, route, tool } from "../support/runtime.js";
import { booking, caseOf, persistent } from "./support/shop.js";

const completed = (result) => expect(result).toMatchObject({ status: "completed", text: "Done." });

/** One charge, which a model that is told the truth brings about exactly once. */
function chargedOnce(settings: (ledger: string[]) => object, rest = () => ({})) {
  return () => {
    const ledger: string[] = [];
    const check = (result) => {
      completed(result);
      expect(ledger).toHaveLength(1);
    };
    return caseOf(persistent(call("charge")), [booking("charge", ledger, settings(ledger))], { check, ...rest() });
  };
}

const reconciled = (ledger) => ({ reconcile: (_input, ctx) => ({ happened: ledger.includes(ctx.idempotencyKey) }) });

describe("with a fault at every write, and another at every write of the recovery", () => {
  it.each([
    ["a person settles", () => ({})],
    ["reconcile settles", reconciled],
    ["it needs approval and has a business key", () => ({ approval: true, businessKey: () => "order 1" })],
  ])("a charge happens once where %s", { timeout: 180_000 }, async (_name, settings) => {
    const { writes, cases } = await crashTest(chargedOnce(settings), { depth: 2 });
    expect(cases).toBeGreaterThan(writes * 25);
  });
});

describe("with a fault at every write", () => {
  it("an approved charge happens once on SQLite", async () => {
    const dir = scratchDir();
    let files = 0;
    const settings = (ledger) => ({ ...reconciled(ledger), approval: true, businessKey: () => "order 1" });
    await crashTest(chargedOnce(settings, () => ({ store: sqliteStore(join(dir, `${files++}.db`)) })));
  });

  it("a turn of every kind of call ends with its results in order", async () => {
    await crashTest(() => {
      const ledger: string[] = [];
      const keys = new Set();
      const tools = [
        tool("look", () => "seen"),
        booking("edit", ledger, { effect: "write" }),
        booking("shell", ledger, { effect: "exec" }),
        tool("put", (_input, ctx) => keys.add(ctx.idempotencyKey).size, {
          effect: "external",
          idempotent: true,
          concurrent: true,
        }),
        tool("strict", () => "never", { input: z.object({ id: z.int() }) }),
        tool("decline", (_input, ctx) => ctx.refuse("No."), { effect: "external" }),
      ];
      const turn = calls("look", "look", "edit", "nothing", "put", "put", "strict", "shell", "decline");
      const check = (result) => {
        completed(result);
        expect(keys.size).toBe(2);
        expect(new Set(ledger).size).toBe(ledger.length);
      };
      return caseOf([turn, "Done."], tools, { policy: { grantExec: true }, check });
    });
  });

  it("of two approvals in a turn, only the granted one runs", async () => {
    await crashTest(() => {
      const [granted, denied]: string[][] = [[], []];
      const tools = [booking("small", granted, { idempotent: true }), booking("large", denied)];
      return caseOf([calls("large", "small"), "Done."], tools, {
        policy: { check: () => "ask" },
        answer: ({ tool }) => ({ approve: tool === "small" }),
        check: () => expect([new Set(granted).size, denied.length]).toEqual([1, 0]),
      });
    });
  });

  it("a second call with one business key, in a later run, does not charge again", async () => {
    await crashTest(() => {
      const ledger: string[] = [];
      const charge = booking("charge", ledger, { businessKey: () => "order 1" });
      return caseOf([call("charge"), "Once.", call("charge"), "Done."], [charge], {
        followUps: ["again"],
        check: () => expect(ledger).toHaveLength(1),
      });
    });
  });

  it("a charge that throws after it went through is settled, not repeated", async () => {
    const thenThrows = (ledger) => ({
      ...reconciled(ledger),
      execute(_input, ctx) {
        ledger.push(ctx.idempotencyKey);
        throw new Error("connection reset");
      },
    });
    await crashTest(chargedOnce(thenThrows));
  });

  it("working memory, a question and an ending each count once", async () => {
    await crashTest(() => {
      const tools = [
        tool("add", (_input, { state }) => state.set("count", (state.get("count") ?? 0) + 1)),
        tool("ask", (_input, ctx) => ctx.ask("Which?")),
        tool("end", (_input, ctx) => ctx.endRun({ text: `count ${ctx.state.get("count")}` })),
      ];
      return caseOf([call("add"), call("ask"), call("add"), call("end")], tools, {
        answer: () => ({ text: "That one." }),
        check: ({ text }) => expect(text).toBe("count 2"),
      });
    });
  });

  it.each([
    ["max_steps", { maxSteps: 2 }],
    ["stuck", {}],
  ])("a run that ends as %s still does, after the same steps", async (reason, limits) => {
    const usage = { input: 1, output: 1 };
    await crashTest(() =>
      caseOf(() => ({ ...call("look"), usage }), [tool("look", () => "same")], {
        limits,
        check: (result) => expect(result).toMatchObject({ reason, usage: { input: limits.maxSteps ?? 4 } }),
      }),
    );
  });

  it("a session that is compacted on the way keeps its place and repeats no charge", async () => {
    await crashTest(() => {
      const ledger: string[] = [];
      const lightModel = scriptedModel(() => "Some charges were made.");
      const charges = [1, 2, 3, 4].map((id) => call("charge", { id }));
      const given = caseOf([...charges, "Charged.", "Done."], [booking("charge", ledger, reconciled(ledger))]);
      return {
        ...given,
        agents: [{ ...given.agents[0], lightModel, route, compaction: { maxTurns: 2, summariseAfterSteps: 3 } }],
        followUps: ["And now?"],
        check(result) {
          completed(result);
          expect(lightModel.requests.length).toBeGreaterThan(0);
          expect(ledger.length).toBeGreaterThanOrEqual(3);
        },
      };
    });
  });

  it("middleware that retries everything cannot charge twice", async () => {
    const again = { name: "again", wrapTool: (invocation, next) => next(invocation).finally(() => next(invocation)) };
    await crashTest(chargedOnce(reconciled, () => ({ extensions: [again] })));
  });
});
