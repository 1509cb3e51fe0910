import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { agentOf, effectsOf, hasSignals } from "./jobs.mjs";

const count = (list, test) => list.filter(test).length;
const linesOf = (path) => (existsSync(path) && readFileSync(path, "utf8").match(/.+/g)) || [];
const keyOf = ({ runId, callId }) => `${runId}.${callId}`;

function groupBy(list, groupOf) {
  const groups = new Map();
  for (const item of list) {
    const group = groupOf(item);
    if (!groups.has(group)) groups.set(group, []);
    groups.get(group).push(item);
  }
  return { of: (group) => groups.get(group) ?? [] };
}

/** Reads the file directly, so that the library does not judge itself. */
function readStore(dir) {
  const db = new Sqlite(join(dir, "runs.db"));
  const [byType, owned] = [new Map(), new Set()];
  let takeovers = 0;
  for (const text of db.prepare("SELECT entry FROM tsmanus_entries ORDER BY place").pluck().iterate()) {
    const entry = JSON.parse(text);
    if (!byType.has(entry.type)) byType.set(entry.type, []);
    byType.get(entry.type).push(entry);
    if (entry.type === "run.resumed" && owned.has(entry.runId)) takeovers++;
    if (entry.owner) owned.add(entry.runId);
    else if (["run.waiting", "run.released", "run.finished"].includes(entry.type)) owned.delete(entry.runId);
  }
  // All that may stay is the schedule on a signal, the keys of signals, and decisions.
  const leftOver = "SELECT count(*) FROM tsmanus_jobs WHERE id NOT LIKE 'receipt%' AND kind != 'decision'";
  const jobsLeft = db.prepare(leftOver).pluck().get() - 1;
  const integrity = db.pragma("integrity_check", { simple: true });
  db.close();
  return { ofType: (type) => byType.get(type) ?? [], takeovers, jobsLeft, integrity };
}

/** Runs of the cron schedule for which there was no second of their own. A run's time is chosen after the last but one. */
function surplusTicks(ticks) {
  const seconds = ticks.map(({ at }) => Math.floor(at / 1000));
  let due = 0;
  return count(seconds, (second, index) => {
    due = Math.max(due + 1, (seconds[index - 2] ?? seconds[0] - 2) + 1);
    return due > second;
  });
}

/** Compares the journal with the ledger. Every count in `broken` must be 0. */
export function audit(dir, runIds) {
  const { ofType, takeovers, jobsLeft, integrity } = readStore(dir);
  /** For each operation, the idempotency key of each execution. */
  const ledger = new Map(readdirSync(join(dir, "ledger")).map((name) => [name, linesOf(join(dir, "ledger", name))]));
  const jobs = runIds.map((_, job) => job);

  const roots = ofType("run.started").filter(({ parent }) => !parent);
  const scheduled = roots.filter(({ agent }) => agent === "errand");
  const endings = new Map(ofType("run.finished").map((entry) => [entry.runId, entry]));
  const isCompleted = (runId) => endings.get(runId)?.status === "completed";
  const executed = new Set([...ledger.values()].flat());
  const results = ofType("tool.finished").filter(({ tool }) => !["look", "nap", "sleep", "wait_for"].includes(tool));
  const known = results.filter(
    ({ status, via }) => status !== "unknown" && !["business_key", "earlier_attempt"].includes(via),
  );
  const approved = new Set(
    ofType("request.answered").flatMap(({ answer, requestId }) => (answer.approve ? requestId : [])),
  );
  const refunds = [...ledger].flatMap(([name, keys]) => (name.startsWith("refund-") ? keys : []));

  const signalled = ofType("tool.finished").filter(({ via }) => via === "signal");
  const uses = groupBy(
    [...signalled, ...scheduled],
    ({ output, input }) => /[\w-]+ of job-\d+/.exec(output ?? input)?.[0],
  );
  const signalUses = jobs
    .filter(hasSignals)
    .flatMap((job) => [uses.of(`paid-${job} of job-${job}`).length, uses.of(`order of job-${job}`).length]);
  const reminders = groupBy(scheduled, ({ input }) => input);
  const reminderRuns = jobs.flatMap((job) =>
    agentOf(job) === "teller" ? reminders.of(`remind job-${job}`).length : [],
  );
  const ticks = scheduled.filter(({ input }) => input === "tick");
  const sleeps = new Map(
    ofType("tool.waiting").flatMap((entry) => (entry.signal ? [] : [[keyOf(entry), entry.until]])),
  );

  const draws = groupBy(ofType("step.finished"), ({ runId }) => runId);
  const isMisremembered = ({ runId, input }) => {
    const { drawn, paid } = endings.get(runId)?.output ?? {};
    return (
      draws
        .of(runId)
        .map(({ output }) => output)
        .join() !== String(drawn) || paid !== `paid-${input} of job-${input}`
    );
  };
  const workflows = roots.filter(({ agent }) => agent === "claim");

  const deliveries = linesOf(join(dir, "notices")).map((line) => line.split(" "));
  const notices = groupBy(deliveries, ([subject]) => subject);
  const idsOf = (subject) => new Set(notices.of(subject).map(([, id]) => id)).size;
  const ends = groupBy(ofType("run.finished"), ({ runId }) => runId);
  /** How many more notices each request and run has had than it is owed. */
  const noticeSurplus = [
    ...ofType("request.opened").map(({ request }) => idsOf(request.id) - 1),
    ...roots.map(({ runId }) => idsOf(runId) - ends.of(runId).length),
  ];

  return {
    seen: {
      runs: roots.length,
      runsTakenOver: takeovers,
      workflows: workflows.length,
      effects: [...ledger.values()].flat().length,
      signals: signalUses.length,
      sleeps: sleeps.size,
      scheduledRuns: scheduled.length,
      cronRuns: ticks.length,
      notices: new Set(deliveries.map(([, id]) => id)).size,
      noticesDeliveredAgain: deliveries.length - new Set(deliveries.map(([, id]) => id)).size,
      settledByReconcile: count(results, ({ via }) => via === "reconcile"),
      settledByPerson: count(results, ({ via }) => via === "person"),
      writesToldAsUnknown: count(results, ({ status }) => status === "unknown"),
      duplicatesGivenFirstResult: count(results, ({ via }) => via === "business_key"),
      crashLoops: count(ofType("run.finished"), ({ reason }) => reason === "crash_loop"),
    },
    broken: {
      runsLost:
        count(runIds, (ids) => ids.size !== 1 || !isCompleted([...ids][0])) +
        count(scheduled, ({ runId }) => !isCompleted(runId)),
      runsDoubled: Math.max(0, roots.length - scheduled.length - runIds.length),
      effectsRepeated: count([...ledger.values()], (keys) => keys.length > 1),
      effectsMissing: count([...new Set(jobs.flatMap(effectsOf))], (name) => !ledger.get(name)?.length),
      outcomesMistold: count(known, (entry) => (entry.status === "ok") !== executed.has(keyOf(entry))),
      refundsUnapproved: count(refunds, (key) => !approved.has(`${key}.1`)),
      signalsLost: count(signalUses, (times) => times === 0),
      signalsUsedTwice: count(signalUses, (times) => times > 1),
      sleepsCutShort: count(ofType("tool.finished"), (entry) => entry.at < sleeps.get(keyOf(entry))),
      schedulesLost: count(reminderRuns, (times) => times === 0),
      schedulesFiredTwice: count(reminderRuns, (times) => times > 1) + surplusTicks(ticks),
      workflowResultsWrong: count(workflows, isMisremembered),
      noticesLost: count(noticeSurplus, (surplus) => surplus < 0),
      noticesWithTwoIds: count(noticeSurplus, (surplus) => surplus > 0),
      jobsLeft,
      malformedRequests: linesOf(join(dir, "malformed")).length,
      storeDamaged: Number(integrity !== "ok"),
    },
  };
}
