import { createRuntime, defineWorkflow } from "tsmanus";
import { crashTest, fakeClock, storeContract } from "tsmanus/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { call, setUp, tool } from "../support/runtime.js";
import { untilRun } from "./scenario.js";
import { DAY, HOUR, START } from "./support.js";

/** A store as the first release described one. It shares no code with the built-in ones, and knows nothing of jobs. */
function ownStore(): any {
  const [sessions, runs, claims] = [new Map(), new Map(), new Map()];
  const copy = (value) => value && JSON.parse(JSON.stringify(value));
  const keyOf = ({ tenant, sessionId }) => JSON.stringify([tenant, sessionId]);
  const sessionOf = (key) => sessions.get(keyOf(key)) ?? { entries: [], checkpoint: 0 };
  const stored = ({ record, leaseEnd }) => ({
    ...copy(record),
    leased: !!record.owner && leaseEnd > performance.now(),
  });
  const holds = ({ key, heldBy }, claim = claims.get(key)) =>
    heldBy === undefined || (heldBy === null ? !claim : claim?.runId === heldBy && claim.output === undefined);
  function setClaims(changes) {
    for (const { key, claim } of changes) claim ? claims.set(key, copy(claim)) : claims.delete(key);
  }
  const matches = ({ summary, wakeAt, blockedOn }, query) =>
    ["tenant", "user", "sessionId", "status"].every((name) => [undefined, summary[name]].includes(query[name])) &&
    !(query.hasRequests && summary.requests.length === 0) &&
    !(query.rootsOnly && summary.root) &&
    (query.blockedOn === true ? blockedOn !== undefined : [undefined, blockedOn].includes(query.blockedOn)) &&
    (query.dueBy === undefined || wakeAt <= query.dueBy);
  return {
    async append(write) {
      const { entries, run, leaseMs, claims: changes = [], jobs } = write;
      expect(jobs).toBeUndefined();
      const session = sessionOf(write);
      if (entries[0].seq !== session.entries.length + 1) return "seq_conflict";
      if (!changes.every((change) => holds(change))) return "claim_conflict";
      const checkpoint = write.checkpoint ?? session.checkpoint;
      sessions.set(keyOf(write), { entries: [...session.entries, ...copy(entries)], checkpoint });
      setClaims(changes);
      const leaseEnd = leaseMs === undefined ? runs.get(run?.summary.runId)?.leaseEnd : performance.now() + leaseMs;
      if (run) runs.set(run.summary.runId, { record: copy(run), leaseEnd });
      return "stored";
    },
    read: async (key, after, limit) => copy(sessionOf(key).entries.slice(after, after + limit)),
    heads: async (keys) => keys.map((key) => sessionOf(key).entries.length),
    lastCheckpoint: async (key) => sessionOf(key).checkpoint,
    getRun: async (runId) => runs.get(runId) && stored(runs.get(runId)),
    async listRuns(query) {
      const end = query.before === undefined ? runs.size : Math.max(0, [...runs.keys()].indexOf(query.before));
      const found = [...runs.values()].slice(0, end).filter(({ record }) => matches(record, query));
      return found.reverse().slice(0, query.limit).map(stored);
    },
    async renew(owner, runIds, leaseMs) {
      for (const id of runIds)
        if (runs.get(id)?.record.owner === owner) runs.get(id).leaseEnd = performance.now() + leaseMs;
    },
    getClaim: async (key) => copy(claims.get(key)),
    async erase(erasure) {
      if (sessionOf(erasure).entries.length !== erasure.head) return false;
      sessions.delete(keyOf(erasure));
      for (const [id, { record }] of runs) if (keyOf(record.summary) === keyOf(erasure)) runs.delete(id);
      setClaims(erasure.claims);
      return true;
    },
    async close() {},
  };
}

describe("a user's own store without jobs", () => {
  const pay = tool("pay", () => "paid", { effect: "external", approval: true, businessKey: () => "k" });

  it("passes the contract", async () => {
    for (const { run } of storeContract(ownStore)) await run();
  });

  it("has its approvals expire by themselves, and can be exported and erased", async () => {
    const clock = fakeClock(START);
    const { runtime } = setUp([call("pay"), "Not paid."], [pay], { store: ownStore(), clock });
    const run = await runtime.run("a", "Pay.");
    await clock.advance(DAY);
    await untilRun(runtime, run, { status: "completed", text: "Not paid." });
    let exported = "";
    for await (const line of runtime.export({ user: "host" })) exported += line;
    expect(exported).toContain("Not paid.");
    expect(await runtime.erase({ user: "host" })).toMatchObject({ sessions: 1 });
  });

  it("keeps a workflow that sleeps through a fault at each write", async () => {
    const run = (_, flow) => flow.sleep(HOUR).then(() => flow.tool({ ...pay, idempotent: true }, {}));
    const check = ({ text }) => expect(text).toBe("paid");
    await crashTest(() => ({ agents: [defineWorkflow({ name: "w", run })], input: "go", store: ownStore(), check }));
  });

  it("says which features it cannot serve", async () => {
    const agents = [defineWorkflow({ name: "w", run: (_, flow) => flow.waitFor("paid") })];
    expect(() => createRuntime({ agents, store: ownStore(), notify() {} })).toThrow("cannot keep notices");
    const runtime = createRuntime({ agents, store: ownStore() });
    onTestFinished(() => runtime.close());
    expect((await runtime.run("w", "go")).error?.message).toContain("cannot keep signals");
  });
});
