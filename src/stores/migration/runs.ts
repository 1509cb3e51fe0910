import type { RunRecord, StoredRun } from "../../core/store.js";
import { PAGE_ROWS } from "../pages.js";
import { difference, inGroups, isSame, otherData, type Part, type Side } from "./part.js";

function recordOf({ leased, ...record }: StoredRun): RunRecord {
  return record;
}

/** The runs at the same place in both indexes, until both have ended. */
async function* pairs(from: Side, to: Side): AsyncGenerator<[StoredRun | undefined, StoredRun | undefined]> {
  const [sources, copies] = [from.contents.runs()[Symbol.asyncIterator](), to.contents.runs()[Symbol.asyncIterator]()];
  for (;;) {
    const [source, copy] = [await sources.next(), await copies.next()];
    if (source.done && copy.done) return;
    yield [source.value, copy.value];
  }
}

/** The index of runs, in its order. What an interrupted copy left is its beginning. */
export const RUNS: Part = {
  async check(from, to, count) {
    for await (const [source, copy] of pairs(from, to)) {
      if (!copy) return;
      const { runId } = copy.summary;
      if (source?.summary.runId !== runId || copy.lastSeq > source.lastSeq) throw otherData(to, `the run ${runId}`);
      count("runs", 1);
    }
  },

  async copy(from, to, count) {
    for await (const group of inGroups(from.contents.runs(), PAGE_ROWS)) {
      await to.contents.restore(group.map(recordOf), []);
      count("runs", group.length);
    }
  },

  async verify(from, to, count) {
    for await (const [source, copy] of pairs(from, to)) {
      if (!isSame(source && recordOf(source), copy && recordOf(copy))) {
        throw difference(`the run ${(source ?? copy)?.summary.runId}`);
      }
      count("runs", 1);
    }
  },
};
