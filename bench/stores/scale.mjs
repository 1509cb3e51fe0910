// The time of each kind of listing and of opening, in a store of 100,000 runs over that in one of 10,000.
// Each figure is the fastest of its samples, which alternate between the two stores.
// usage: .ci/with-databases node bench/stores/scale.mjs [SMALL] [LARGE]
import { loadavg } from "node:os";
import { freshUrl, KINDS, storeAt } from "./setup.mjs";

const [SMALL = 10_000, LARGE = 100_000] = process.argv.slice(2).map(Number);
const SAMPLES = 200;
const OLDEST = 1_000;
const UNUSUAL = [
  { status: "running" },
  { status: "failed" },
  { status: "waiting", requests: [{ kind: "approval" }], wakeAt: 1_000 },
  { status: "waiting", blockedOn: "key" },
  { tenant: "rare" },
];

/** The worst case for a scan: what is looked for is among the oldest runs, and all later ones are one user's. */
function appendOf(index) {
  const [runId, sessionId] = [`run_${index}`, `ses_${index}`];
  const { wakeAt, blockedOn, ...unusual } = (index < OLDEST && UNUSUAL[index % 20]) || {};
  const user = index < OLDEST && index % 20 === 19 ? "rare" : "user";
  const root = index % 10 === 7 ? { runId: "run_0", sessionId: "ses_0" } : undefined;
  const usual = { tenant: "tenant", status: "completed", requests: [], text: "x".repeat(200) };
  const summary = { runId, sessionId, user, root, ...usual, ...unusual };
  const entries = [1, 2, 3].map((seq) => ({ type: "run.noted", runId, at: 1, seq, text: "x".repeat(200) }));
  return { tenant: summary.tenant, sessionId, entries, run: { summary, firstSeq: 1, lastSeq: 3, wakeAt, blockedOn } };
}

async function filled(kind, size) {
  const url = freshUrl(kind);
  const store = await storeAt(url);
  for (let from = 0; from < size; from += 500) {
    await Promise.all(Array.from({ length: 500 }, (_, index) => store.append(appendOf(from + index))));
  }
  return { url, store, size };
}

const list = (query) => (each) => each.store.listRuns({ limit: 50, ...query });
const own = { tenant: "tenant", rootsOnly: true };
const CASES = {
  "all tenants": list({ rootsOnly: true }),
  "a tenant": list(own),
  "a rare tenant": list({ ...own, tenant: "rare" }),
  "a user": list({ ...own, user: "user" }),
  "a rare user": list({ ...own, user: "rare" }),
  "a session": list({ ...own, sessionId: "ses_10" }),
  "a user's session": list({ ...own, user: "user", sessionId: "ses_10" }),
  "a deep page": list({ ...own, before: "run_900" }),
  "a user's deep page": list({ ...own, user: "user", before: "run_900" }),
  completed: list({ ...own, status: "completed" }),
  failed: list({ ...own, status: "failed" }),
  running: list({ ...own, status: "running" }),
  "a user's waiting": list({ ...own, user: "user", status: "waiting" }),
  "with requests": list({ ...own, hasRequests: true }),
  "running, all tenants": list({ status: "running", rootsOnly: true }),
  due: list({ dueBy: 2_000, rootsOnly: true }),
  "blocked on a key": list({ blockedOn: "key" }),
  "blocked on any": list({ blockedOn: true }),
  async "opening a run"({ store, size }, sample) {
    const { summary } = await store.getRun(`run_${(sample * 7_919) % size}`);
    return store.read(summary, await store.lastCheckpoint(summary), 500);
  },
  async "opening the store"({ url }) {
    const store = await storeAt(url);
    return [await store.getRun("run_1").finally(() => store.close())];
  },
};

const rows = Object.fromEntries(Object.keys(CASES).map((name) => [name, {}]));
for (const kind of KINDS) {
  const stores = [await filled(kind, SMALL), await filled(kind, LARGE)];
  for (const [name, work] of Object.entries(CASES)) {
    const times = [[], []];
    for (let sample = 0; sample < SAMPLES; sample++) {
      for (const index of sample % 2 ? [0, 1] : [1, 0]) {
        const start = performance.now();
        if (!(await work(stores[index], sample))[0]) throw new Error(`"${name}" found nothing on ${kind}`);
        times[index].push(performance.now() - start);
      }
    }
    const [small, large] = times.map((each) => Math.min(...each));
    rows[name][kind] = `${large.toFixed(2)} ms, ${(large / small).toFixed(2)}x`;
  }
  for (const { store } of stores) await store.close();
}
console.table(rows);
console.log(`load average ${loadavg()[0].toFixed(1)}`);
