import type { Job, JobChange, JobQuery, JobStore } from "../../core/jobs.js";
import type { AppendOutcome } from "../../core/store.js";
import { type Checks, same } from "./check.js";
import { NAMES, race, raceWrites } from "./store-races.js";
import { claim, job, note, record, type StoreSubject, session } from "./store-subject.js";

const LAST = Number.MAX_SAFE_INTEGER;
const [KEY, OTHER_KEY] = ["a".repeat(64), "b".repeat(64)];

interface JobSubject extends StoreSubject {
  readonly jobs: JobStore;
  /** Stores them without conditions. */
  add(...list: Job[]): Promise<boolean>;
  jobIds(query: Partial<JobQuery>): Promise<string[]>;
}

const CHECKS: Checks<JobSubject> = {
  async "changes jobs only on their conditions, all or none"({ jobs }) {
    const [first, second] = [job("a"), job("a", { version: '\u0000 "2\\' })];
    same([await jobs.change([]), await jobs.change([{ id: "a", ifVersion: "1", job: first }])], [true, false]);
    same(await jobs.change([{ id: "a", ifVersion: null, job: first }]), true);
    for (const ifVersion of [null, "", "1 ", "01"]) {
      same(
        await jobs.change([
          { id: "b", job: job("b") },
          { id: "a", ifVersion },
        ]),
        false,
      );
    }
    same(await jobs.list({ limit: 9 }), [first]);
    same(
      await jobs.change([{ id: "a", ifVersion: "1", job: second }, { id: "b", ifVersion: null }, { id: "c" }]),
      true,
    );
    same([await jobs.change([{ id: "a", ifVersion: "1" }]), await jobs.list({ limit: 9 })], [false, [second]]);
    same([await jobs.change([{ id: "a", ifVersion: second.version }]), await jobs.get("a")], [true, undefined]);
  },

  async "changes jobs with an append, or not at all"({ store, jobs, append }) {
    const made = { id: "a", ifVersion: null, job: job("a") };
    const rest = { run: record("r"), claims: [{ key: "k", claim }] };
    same(await append(2, { jobs: [made] }), "seq_conflict");
    same(await append(1, { jobs: [made], claims: [{ key: "k", heldBy: "r" }] }), "claim_conflict");
    same(await append(1, { ...rest, jobs: [made, { id: "b", ifVersion: "1" }] }), "claim_conflict");
    same(
      [await store.heads([session]), await store.getRun("r"), await store.getClaim("k"), await jobs.get("a")],
      [[0], undefined, undefined, undefined],
    );
    same([await append(1, { ...rest, jobs: [made] }), await jobs.get("a")], ["stored", made.job]);
    same(
      [await append(2, { jobs: [] }), await append(3, { jobs: [{ id: "a", ifVersion: "1" }] })],
      ["stored", "stored"],
    );
    same(await jobs.get("a"), undefined);
  },

  async "stores the other writes when a job cannot be stored"({ jobs, append, add }) {
    const broken = [{ id: "bad", job: job("bad", { data: { count: 2n as never } }) }];
    const done = await Promise.allSettled([add(job("a")), jobs.change(broken), append(1, { jobs: broken }), append(1)]);
    same(
      done.map((each) => (each.status === "fulfilled" ? each.value : "threw")),
      [true, "threw", "threw", "stored"],
    );
  },

  async "keeps any text in jobs"({ jobs, add, jobIds }) {
    const text = `nul \u0000 😀 中文 \ud800 \\ '); -- ${"x".repeat(4_100_000)}`;
    const tenants = ["a", "A", "a ", 'a","b', "😀", "😁", "长".repeat(256)];
    const list = tenants.map((tenant, index) =>
      job(`${index}`.padEnd(64, "_"), { tenant, user: tenant, sessionId: tenant, data: index < 3 ? { text } : {} }),
    );
    for (const each of list) await add(each);
    const found = [await jobs.get(list[0]?.id ?? ""), ...(await jobs.list({ limit: 4 }))];
    same(
      found.map((each) => each?.data.text === text),
      [true, true, true, true, false],
    );
    for (const { id, tenant, user, sessionId } of list) {
      same([await jobIds({ tenant, user }), await jobIds({ tenant, sessionId })], [[id], [id]]);
    }
    for (const id of ["0", "\u0000", "\ud800", "", "%", "0".repeat(5_000)]) {
      same([await jobs.get(id), await jobIds({ tenant: id })], [undefined, []]);
    }
  },

  async "lists jobs by each condition"({ add, jobIds }) {
    await add(
      job("d", { user: "u", sessionId: "s", key: KEY, dueAt: 100, kind: "wait" }),
      job("b", { user: "u", key: KEY, dueAt: LAST }),
      job("a", { user: "v", sessionId: "s", key: OTHER_KEY, dueAt: 100 }),
      job("e", { tenant: "other", user: "u", sessionId: "s", dueAt: 0, kind: "notice" }),
      job("c", { kind: "schedule" }),
    );
    const check = async (cases: [Partial<JobQuery>, string][]): Promise<void> => {
      for (const [query, expected] of cases) same([query, (await jobIds(query)).join("")], [query, expected]);
    };
    await check([
      [{}, "abcde"],
      [{ after: { id: "a0" }, limit: 2 }, "bc"],
      [{ kind: "signal" }, "ab"],
      [{ tenant: "t" }, "abcd"],
      [{ tenant: "t", kind: "schedule" }, "c"],
      [{ tenant: "t", user: "u" }, "bd"],
      [{ tenant: "t", user: "u", kind: "wait" }, "d"],
      [{ tenant: "t", sessionId: "s" }, "ad"],
      [{ tenant: "t", sessionId: "s", user: "u" }, "d"],
      [{ user: "u" }, "bde"],
      [{ key: KEY }, "bd"],
      [{ key: KEY, after: { id: "b", dueAt: LAST } }, "d"],
      [{ key: KEY, kind: "signal" }, "b"],
      [{ key: KEY, tenant: "other" }, ""],
      [{ dueBy: 99 }, "e"],
      [{ dueBy: 100 }, "ead"],
      [{ dueBy: 100, kind: "wait", limit: 1 }, "d"],
      [{ dueBy: 99, after: { id: "a", dueAt: 100 } }, ""],
      [{ dueBy: LAST - 1, after: { id: "a", dueAt: 100 } }, "d"],
      [{ dueBy: LAST, after: { id: "z", dueAt: 50 } }, "adb"],
    ]);
    await add(job("d", { tenant: "other", dueAt: 5 }), job("a"));
    await check([
      [{ tenant: "t" }, "abc"],
      [{ tenant: "t", sessionId: "s" }, ""],
      [{ key: KEY }, "b"],
      [{ kind: "wait" }, ""],
      [{ dueBy: LAST }, "edb"],
    ]);
  },

  async "lists jobs in pages, by the bytes of their ids"({ jobs, add }) {
    const ids = Array.from({ length: 130 }, (_, index) => `${["_", "a", "9"][index % 3]}${index}`);
    await add(...ids.map((id) => job(id, { dueAt: 7 })));
    for (const query of [{}, { tenant: "t" }, { dueBy: 7 }]) {
      const first = await jobs.list({ ...query, limit: 15 });
      const rest = await jobs.list({ ...query, after: first.at(-1), limit: 999 });
      same(
        [...first, ...rest].map(({ id }) => id),
        ids.toSorted(),
      );
    }
  },

  async "tells what work is pending"({ store, jobs, put, add }) {
    const idle = { running: 0, hasBlocked: false };
    same(await jobs.pending(), idle);
    await put(record("child", { status: "waiting", wakeAt: 5, root: { runId: "a", sessionId: "s" } }));
    same(await jobs.pending(), idle);
    await put(record("a", { status: "waiting", wakeAt: LAST }));
    const due = async (dueBy: number, rootsOnly?: true): Promise<string[]> =>
      (await store.listRuns({ dueBy, rootsOnly, limit: 9 })).map(({ summary }) => summary.runId);
    same([await due(4), await due(5), await due(LAST), await due(LAST, true)], [[], ["child"], ["a", "child"], ["a"]]);
    await add(job("late", { dueAt: LAST }), job("never"));
    same(await jobs.pending(), { ...idle, wakeAt: LAST, dueAt: LAST });
    await put(record("b", { status: "waiting", wakeAt: 200, blockedOn: "k" }));
    await put(record("c"));
    await put(record("d", { root: { runId: "c", sessionId: "s" } }));
    await add(job("soon", { dueAt: 0 }));
    same(await jobs.pending(), { wakeAt: 200, dueAt: 0, running: 2, hasBlocked: true });
    await put(record("b", { status: "completed" }));
    await jobs.change([{ id: "soon" }, { id: "late", job: job("late") }]);
    same(await jobs.pending(), { wakeAt: LAST, running: 2, hasBlocked: false });
    await store.erase({ ...session, head: 6, claims: [] });
    same(await jobs.pending(), idle);
  },

  async "gives each version of a job to one of two stores, whose writes cross"(subject) {
    const versions = new Map<string, string>();
    for (const round of [0, 1, 2, 3]) {
      const outcomes = await raceWrites(subject, async (each, id, side): Promise<AppendOutcome> => {
        const jobs = [{ id, ifVersion: versions.get(id) ?? null, job: job(id, { version: `${round} ${side}` }) }];
        if (side === 0) return each.append({ ...session, sessionId: `${id} ${round}`, entries: [note(1)], jobs });
        return (await each.jobs?.change(jobs)) ? "stored" : "claim_conflict";
      });
      for (const [index, id] of NAMES.entries()) {
        const winner = outcomes[index]?.indexOf("stored");
        same(outcomes[index]?.toSorted(), ["claim_conflict", "stored"]);
        versions.set(id, `${round} ${winner}`);
        same((await subject.jobs.get(id))?.version, versions.get(id));
        same(await subject.store.heads([{ ...session, sessionId: `${id} ${round}` }]), [Number(winner === 0)]);
      }
    }
  },

  async "lets one of two stores win, where each needs the other's job to be absent"(subject) {
    const changesOf = (name: string, side: number): JobChange[] => [
      { id: `${name}_${1 - side}`, ifVersion: null },
      { id: `${name}_${side}`, job: job(`${name}_${side}`) },
    ];
    const outcomes = await race(subject, (name, side) => ({
      ...session,
      sessionId: `${name} ${side}`,
      entries: [note(1)],
      jobs: changesOf(name, side),
    }));
    same(await subject.jobIds({}), NAMES.map((name, index) => `${name}_${outcomes[index]?.indexOf("stored")}`).sort());
    for (const pair of outcomes) same(pair.toSorted(), ["claim_conflict", "stored"]);
  },
};

/** A store without `jobs` passes them all. */
export const JOB_CHECKS: Checks<StoreSubject> = Object.fromEntries(
  Object.entries(CHECKS).map(([name, check]) => [
    `${name}, if it has \`jobs\``,
    async (subject: StoreSubject) => {
      const { jobs } = subject.store;
      if (!jobs) return;
      await check({
        ...subject,
        jobs,
        add: (...list) => jobs.change(list.map((each) => ({ id: each.id, job: each }))),
        jobIds: async (query) => (await jobs.list({ limit: 99, ...query })).map(({ id }) => id),
      });
    },
  ]),
);
