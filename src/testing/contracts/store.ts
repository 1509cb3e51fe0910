import { setTimeout as sleep } from "node:timers/promises";
import type { AppendOutcome, RunQuery, Store } from "../../core/store.js";
import { type Checks, type ContractCheck, checksOn, same } from "./check.js";
import { claim, note, record, type StoreSubject, session, subjectOf } from "./store-subject.js";

/** What every store must do. `create` gives an empty one. */
export function storeContract(create: () => Store | Promise<Store>): ContractCheck[] {
  return checksOn(async () => subjectOf(await create()), CHECKS);
}

const CHECKS: Checks<StoreSubject> = {
  async "reads back what was appended, in pages"({ store, append }) {
    same(await store.read(session, 0, 9), []);
    await append(1, { entries: [note(1), note(2), note(3)], flush: true });
    await append(4, { checkpoint: 4 });
    await append(5);
    same(await store.read(session, 1, 2), [note(2), note(3)]);
    same(await store.read(session, 5, 9), []);
    same(await store.heads([{ ...session, sessionId: "none" }, session]), [0, 5]);
    same(await store.lastCheckpoint(session), 4);
  },

  async "keeps any text"({ store, append }) {
    const texts = ["nul \u0000 😀 中文 \ud800 '); --", "x".repeat(10_000_000)];
    await append(1, { entries: texts.map((text, index) => note(index + 1, text)) });
    same(
      (await store.read(session, 0, 2)).map((entry, index) => "text" in entry && entry.text === texts[index]),
      [true, true],
    );
  },

  async "lets one of several writers win, and stores nothing of the others"({ store, append }) {
    same(await append(2), "seq_conflict");
    const outcomes = await Promise.all(
      ["a", "b", "c"].map((id) => append(1, { run: record(id), claims: [{ key: id, claim }] })),
    );
    same(outcomes.toSorted(), ["seq_conflict", "seq_conflict", "stored"]);
    for (const [index, id] of ["a", "b", "c"].entries()) {
      same([!!(await store.getRun(id)), !!(await store.getClaim(id))], Array(2).fill(outcomes[index] === "stored"));
    }
  },

  async "keeps apart sessions whose names look alike"({ append }) {
    const names: [string, string][] = [
      ["a", "b:c"],
      ["a:b", "c"],
      ["A", "b:c"],
      ["a", "b:c "],
      ["1", "1"],
      ["1", "01"],
    ];
    for (const [tenant, sessionId] of names) same(await append(1, { tenant, sessionId }), "stored");
  },

  async "changes a claim only on its condition, with the entries or not at all"({ store, append }) {
    const take = (sessionId: string): Promise<AppendOutcome> =>
      append(1, { sessionId, claims: [{ key: "k", heldBy: null, claim }] });
    same((await Promise.all([take("x"), take("y")])).toSorted(), ["claim_conflict", "stored"]);
    same(await append(1, { claims: [{ key: "k", heldBy: "other" }] }), "claim_conflict");
    same(await append(1, { claims: [{ key: "k", heldBy: "r", claim: { ...claim, output: "" } }] }), "stored");
    same(await append(2, { claims: [{ key: "k", heldBy: "r" }] }), "claim_conflict");
    same(await store.getClaim("k"), { ...claim, output: "" });
    await append(2, { claims: [{ key: "k" }] });
    same(await store.getClaim("k"), undefined);
  },

  async "ends a lease unless its owner renews it"({ store, put }) {
    const run = record("r", { owner: "me" });
    await put(run, { leaseMs: 1 });
    await sleep(10);
    await put(run);
    await store.renew("another", ["r"], 60_000);
    same(await store.getRun("r"), { ...run, leased: false });
    await store.renew("me", ["r", "gone"], 60_000);
    await put(run);
    same((await store.getRun("r"))?.leased, true);
    await put(record("r"));
    same((await store.getRun("r"))?.leased, false);
  },

  async "lists runs newest first, by each condition"({ put, ids }) {
    await put(record("a"));
    await put(record("b", { user: "v", sessionId: "s2", status: "waiting", requests: [{}], wakeAt: 100 }));
    await put(record("c", { tenant: "other", status: "waiting", blockedOn: "k" }));
    await put(record("d"));
    await put(record("a", { status: "completed" }));
    const cases: [Partial<RunQuery>, string][] = [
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
    for (const [query, expected] of cases) same([query, (await ids(query)).join("")], [query, expected]);
  },

  async "leaves out child runs where it is asked for roots"({ put, ids }) {
    await put(record("root"));
    await put(record("child", { sessionId: "c", root: { runId: "root", sessionId: "s" } }));
    same(await ids({}), ["child", "root"]);
    same(await ids({ rootsOnly: true, limit: 1 }), ["root"]);
    same(await ids({ tenant: "t", status: "running", rootsOnly: true }), ["root"]);
  },

  async "erases one session, unless it has moved on"({ store, put, ids, append }) {
    await put(record("kept", { sessionId: "s2" }));
    await put(record("gone"), { claims: [{ key: "k", claim }], checkpoint: 1 });
    const erasure = { ...session, head: 1, claims: [{ key: "k" }] };
    same(await store.erase({ ...erasure, head: 0 }), false);
    same(await store.erase(erasure), true);
    same(
      [await ids({}), await store.read(session, 0, 9), await store.getClaim("k"), await store.lastCheckpoint(session)],
      [["kept"], [], undefined, 0],
    );
    same([await append(2), await append(1)], ["seq_conflict", "stored"]);
  },
};
