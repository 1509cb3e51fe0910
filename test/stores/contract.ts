import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";

const session = { tenant: "t", sessionId: "s" };
const note = (seq, text = `entry ${seq}`) => ({ type: "run.noted", runId: "r", at: 1, seq, text });
const claim = { runId: "r", inputHash: "h" };

function record(runId, { owner, wakeAt, blockedOn, ...changes }: any = {}) {
  const summary = { runId, ...session, user: "u", status: "running", requests: [], text: "", ...changes };
  return JSON.parse(JSON.stringify({ summary, firstSeq: 1, lastSeq: 1, owner, wakeAt, blockedOn }));
}

/** What every store must do. `create` gives an empty one. */
export function storeContract(name, create) {
  async function open() {
    const store = await create();
    onTestFinished(() => store.close());
    const append = (seq, rest = {}) => store.append({ ...session, entries: [note(seq)], ...rest });
    const put = async (run, rest = {}) => {
      const { tenant, sessionId } = run.summary;
      const [head] = await store.heads([{ tenant, sessionId }]);
      return append(head + 1, { tenant, sessionId, run, ...rest });
    };
    const ids = async (query) => (await store.listRuns({ limit: 99, ...query })).map((run) => run.summary.runId);
    return { store, append, put, ids };
  }

  describe(`the ${name} store`, () => {
    it("reads back what was appended, in pages", async () => {
      const { store, append } = await open();
      expect(await store.read(session, 0, 9)).toEqual([]);
      await append(1, { entries: [note(1), note(2), note(3)], flush: true });
      await append(4, { checkpoint: 4 });
      await append(5);
      expect(await store.read(session, 1, 2)).toEqual([note(2), note(3)]);
      expect(await store.read(session, 5, 9)).toEqual([]);
      expect(await store.heads([{ ...session, sessionId: "none" }, session])).toEqual([0, 5]);
      expect(await store.lastCheckpoint(session)).toBe(4);
    });

    it("keeps any text", async () => {
      const { store, append } = await open();
      const texts = ["nul \u0000 😀 中文 \ud800 '); --", "x".repeat(10_000_000)];
      await append(1, { entries: texts.map((text, index) => note(index + 1, text)) });
      expect((await store.read(session, 0, 2)).map((entry, index) => entry.text === texts[index])).toEqual([
        true,
        true,
      ]);
    });

    it("lets one of several writers win, and stores nothing of the others", async () => {
      const { store, append } = await open();
      expect(await append(2)).toBe("seq_conflict");
      const outcomes = await Promise.all(
        ["a", "b", "c"].map((id) => append(1, { run: record(id), claims: [{ key: id, claim }] })),
      );
      expect(outcomes.toSorted()).toEqual(["seq_conflict", "seq_conflict", "stored"]);
      for (const [index, id] of ["a", "b", "c"].entries()) {
        expect([!!(await store.getRun(id)), !!(await store.getClaim(id))]).toEqual(
          Array(2).fill(outcomes[index] === "stored"),
        );
      }
    });

    it("keeps apart sessions whose names look alike", async () => {
      const { append } = await open();
      const names = [
        ["a", "b:c"],
        ["a:b", "c"],
        ["A", "b:c"],
        ["a", "b:c "],
        ["1", "1"],
        ["1", "01"],
      ];
      for (const [tenant, sessionId] of names) expect(await append(1, { tenant, sessionId })).toBe("stored");
    });

    it("changes a claim only on its condition, with the entries or not at all", async () => {
      const { store, append } = await open();
      const take = (sessionId) => append(1, { sessionId, claims: [{ key: "k", heldBy: null, claim }] });
      expect((await Promise.all([take("x"), take("y")])).toSorted()).toEqual(["claim_conflict", "stored"]);
      expect(await append(1, { claims: [{ key: "k", heldBy: "other" }] })).toBe("claim_conflict");
      expect(await append(1, { claims: [{ key: "k", heldBy: "r", claim: { ...claim, output: "" } }] })).toBe("stored");
      expect(await append(2, { claims: [{ key: "k", heldBy: "r" }] })).toBe("claim_conflict");
      expect(await store.getClaim("k")).toEqual({ ...claim, output: "" });
      await append(2, { claims: [{ key: "k" }] });
      expect(await store.getClaim("k")).toBeUndefined();
    });

    it("ends a lease unless its owner renews it", async () => {
      const { store, put } = await open();
      const run = record("r", { owner: "me" });
      await put(run, { leaseMs: 1 });
      await sleep(10);
      await put(run);
      await store.renew("another", ["r"], 60_000);
      expect(await store.getRun("r")).toEqual({ ...run, leased: false });
      await store.renew("me", ["r", "gone"], 60_000);
      await put(run);
      expect((await store.getRun("r")).leased).toBe(true);
      await put(record("r"));
      expect((await store.getRun("r")).leased).toBe(false);
    });

    it("lists runs newest first, by each condition", async () => {
      const { put, ids } = await open();
      await put(record("a"));
      await put(record("b", { user: "v", sessionId: "s2", status: "waiting", requests: [{}], wakeAt: 100 }));
      await put(record("c", { tenant: "other", status: "waiting", blockedOn: "k" }));
      await put(record("d"));
      await put(record("a", { status: "completed" }));
      const cases = [
        [{}, "dcba"],
        [{ tenant: "t" }, "dba"],
        [{ tenant: "t", before: "d", limit: 1 }, "b"],
        [{ tenant: "t", user: "u" }, "da"],
        [{ tenant: "t", user: "u", sessionId: "s2" }, ""],
        [{ tenant: "t", status: "running" }, "d"],
        [{ tenant: "t", hasRequests: true }, "b"],
        [{ status: "waiting" }, "cb"],
        [{ dueBy: 99 }, ""],
        [{ dueBy: 100 }, "b"],
        [{ blockedOn: true }, "c"],
        [{ blockedOn: "k" }, "c"],
        [{ blockedOn: "j" }, ""],
      ];
      for (const [query, expected] of cases) expect([query, (await ids(query)).join("")]).toEqual([query, expected]);
    });

    it("erases one session, unless it has moved on", async () => {
      const { store, put, ids, append } = await open();
      await put(record("kept", { sessionId: "s2" }));
      await put(record("gone"), { claims: [{ key: "k", claim }], checkpoint: 1 });
      const erasure = { ...session, head: 1, claims: [{ key: "k" }] };
      expect(await store.erase({ ...erasure, head: 0 })).toBe(false);
      expect(await store.erase(erasure)).toBe(true);
      expect([
        await ids({}),
        await store.read(session, 0, 9),
        await store.getClaim("k"),
        await store.lastCheckpoint(session),
      ]).toEqual([["kept"], [], undefined, 0]);
      expect([await append(2), await append(1)]).toEqual(["seq_conflict", "stored"]);
    });
  });
}
