import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { refundOf } from "./model.mjs";

/** Reads the file directly, so that the library does not judge itself. */
function readStore(dir) {
  const db = new Sqlite(join(dir, "runs.db"));
  const texts = db.prepare("SELECT entry FROM tsmanus_entries ORDER BY place").pluck().all();
  const integrity = db.pragma("integrity_check", { simple: true });
  db.close();
  return { entries: texts.map((text) => JSON.parse(text)), integrity };
}

/** For each operation, the idempotency key of each execution. */
function readLedger(dir) {
  const lines = (name) => readFileSync(join(dir, "ledger", name), "utf8").match(/.+/g) ?? [];
  return new Map(readdirSync(join(dir, "ledger")).map((name) => [name, lines(name)]));
}

/** Compares the journal with the ledger. Every count in `broken` must be 0. */
export function audit(dir, runIds, model) {
  const { entries, integrity } = readStore(dir);
  const ledger = readLedger(dir);
  const ofType = (type) => entries.filter((entry) => entry.type === type);
  const count = (list, test) => list.filter(test).length;

  const completed = new Set(
    ofType("run.finished").flatMap(({ status, runId }) => (status === "completed" ? runId : [])),
  );
  const executed = new Set([...ledger.values()].flat());
  const keyOf = ({ runId, callId }) => `${runId}.${callId}`;
  const results = ofType("tool.finished").filter(({ tool }) => tool !== "look");
  const known = results.filter(({ status, via }) => status !== "unknown" && via !== "business_key");
  const approved = new Set(
    ofType("request.answered").flatMap(({ answer, requestId }) => (answer.approve ? requestId : [])),
  );
  const refunds = [...ledger].flatMap(([name, keys]) => (name.startsWith("refund-") ? keys : []));
  const owed = runIds.flatMap((_, job) => [`charge-job-${job}`, `refund-${refundOf(job)}`]);

  return {
    seen: {
      runs: runIds.length,
      effects: [...ledger.values()].flat().length,
      modelRequests: model.requests,
      settledByReconcile: count(results, ({ via }) => via === "reconcile"),
      settledByPerson: count(results, ({ via }) => via === "person"),
      writesToldAsUnknown: count(results, ({ status }) => status === "unknown"),
      duplicatesGivenFirstResult: count(results, ({ via }) => via === "business_key"),
      crashLoops: count(ofType("run.finished"), ({ reason }) => reason === "crash_loop"),
    },
    broken: {
      runsLost: count(runIds, (ids) => ids.size !== 1 || !completed.has([...ids][0])),
      runsDoubled: Math.max(0, ofType("run.started").length - runIds.length),
      effectsRepeated: count([...ledger.values()], (keys) => keys.length > 1),
      effectsMissing: count([...new Set(owed)], (name) => !ledger.get(name)?.length),
      outcomesMistold: count(known, (entry) => (entry.status === "ok") !== executed.has(keyOf(entry))),
      refundsUnapproved: count(refunds, (key) => !approved.has(`${key}.1`)),
      malformedRequests: model.malformed,
      storeDamaged: Number(integrity !== "ok"),
    },
  };
}
