import type { Append, Store } from "../../core/store.js";
import { type Checks, same } from "./check.js";
import { claim, note, record, type StoreSubject, session } from "./store-subject.js";

export const NAMES: readonly string[] = Array.from({ length: 24 }, (_, index) => `n${index}`);

/** Two stores write for each name at once, in opposite orders. Gives each name's two outcomes, `store`'s first. */
export async function raceWrites<Outcome>(
  { store, twin }: StoreSubject,
  write: (each: Store, name: string, side: number) => Promise<Outcome>,
): Promise<Outcome[][]> {
  const all = (each: Store, names: readonly string[], side: number): Promise<Outcome[]> =>
    Promise.all(names.map((name) => write(each, name, side)));
  // So that neither is still connecting.
  await Promise.all([store.getRun("r"), twin.getRun("r")]);
  const [ours, theirs] = await Promise.all([all(store, NAMES, 0), all(twin, NAMES.toReversed(), 1)]);
  return ours.map((outcome, index) => [outcome, theirs.at(-1 - index) as Outcome]);
}

export function race(subject: StoreSubject, appendOf: (name: string, side: number) => Append): Promise<string[][]> {
  return raceWrites(subject, (each, name, side) => each.append(appendOf(name, side)));
}

export const RACE_CHECKS: Checks<StoreSubject> = {
  async "gives each seq to one of two stores, whose batches cross"(subject) {
    for (let seq = 1; seq <= 5; seq++) {
      const outcomes = await race(subject, (sessionId, side) => ({
        ...session,
        sessionId,
        entries: [note(seq, `by ${side}`)],
        run: record(sessionId, { sessionId, text: `by ${side}` }),
      }));
      for (const [index, sessionId] of NAMES.entries()) {
        const text = `by ${outcomes[index]?.indexOf("stored")}`;
        same(outcomes[index]?.toSorted(), ["seq_conflict", "stored"]);
        same(await subject.twin.read({ ...session, sessionId }, seq - 1, 9), [note(seq, text)]);
        same((await subject.store.getRun(sessionId))?.summary.text, text);
      }
    }
  },

  async "gives each claim to one of two stores, whether it is free or held"(subject) {
    for (const round of [0, 1, 2, 3]) {
      const held = await Promise.all(NAMES.map((key) => subject.store.getClaim(key)));
      const sessionOf = (key: string, side: number): string => `${key} ${round} ${side}`;
      const outcomes = await race(subject, (key, side) => ({
        ...session,
        sessionId: sessionOf(key, side),
        entries: [note(1)],
        claims: [
          { key, heldBy: held[NAMES.indexOf(key)]?.runId ?? null, claim: { ...claim, runId: `${round} ${side}` } },
        ],
      }));
      for (const [index, key] of NAMES.entries()) {
        const winner = outcomes[index]?.indexOf("stored");
        same(outcomes[index]?.toSorted(), ["claim_conflict", "stored"]);
        same((await subject.twin.getClaim(key))?.runId, `${round} ${winner}`);
        const sessions = [0, 1].map((side) => ({ ...session, sessionId: sessionOf(key, side) }));
        same(await subject.store.heads(sessions), [Number(winner === 0), Number(winner === 1)]);
      }
    }
  },

  async "renews leases while their runs are written"({ store, twin, append }) {
    for (let seq = 1; seq <= 5; seq++) {
      const writes = NAMES.map((sessionId) =>
        append(seq, { sessionId, run: record(sessionId, { sessionId, owner: "me" }) }),
      );
      const [outcomes] = await Promise.all([Promise.all(writes), twin.renew("me", NAMES.toReversed(), 600_000)]);
      same([...new Set(outcomes)], ["stored"]);
    }
    same(
      (await store.listRuns({ limit: 99 })).map(({ leased }) => leased),
      NAMES.map(() => true),
    );
  },

  async "lets an erasure or an append win, never both"({ store, twin, append }) {
    await Promise.all(NAMES.map((sessionId) => append(1, { sessionId })));
    const [erased, appended] = await Promise.all([
      Promise.all(NAMES.map((sessionId) => twin.erase({ ...session, sessionId, head: 1, claims: [] }))),
      Promise.all(NAMES.map((sessionId) => append(2, { sessionId }))),
    ]);
    const heads = await store.heads(NAMES.map((sessionId) => ({ ...session, sessionId })));
    same(
      heads.map((head, index) => [head, appended[index]]),
      erased.map((isErased) => (isErased ? [0, "seq_conflict"] : [2, "stored"])),
    );
  },

  async "stores the other appends when one cannot be stored"({ store, append }) {
    const broken = { sessionId: "bad", entries: [note(1), note(2, 2n as never)] };
    const done = await Promise.allSettled([append(1, { sessionId: "a" }), append(1, broken), append(9), append(1)]);
    same(
      done.map((each) => (each.status === "fulfilled" ? each.value : "threw")),
      ["stored", "threw", "seq_conflict", "stored"],
    );
    same(await store.heads([{ ...session, sessionId: "bad" }]), [0]);
  },
};
