import type { Entry } from "../../core/entries.js";
import { readEntries } from "../../core/paging.js";
import type { SessionKey, StoredSession } from "../../core/store.js";
import { difference, inGroups, isSame, lengthOf, otherData, type Part, type Side, sideBySide } from "./part.js";

/** Their appends share a batch. Each may hold a page of entries in memory. */
const SESSIONS_AT_ONCE = 32;
/** A larger entry goes alone, so whatever fitted the target's packet when it was written fits now. */
const APPEND_CHARS = 500_000;

function named({ tenant, sessionId }: SessionKey): string {
  return `the session ${JSON.stringify(sessionId)} of the tenant ${JSON.stringify(tenant)}`;
}

/** Calls `work` with each session of `side`, and the head that it has on the `other`. */
async function forEachSession(
  side: Side,
  other: Side,
  work: (session: StoredSession, otherHead: number) => Promise<void>,
): Promise<void> {
  for await (const group of inGroups(side.contents.sessions(), SESSIONS_AT_ONCE)) {
    const heads = await other.store.heads(group);
    await sideBySide(group, (session, index) => work(session, heads[index] ?? 0));
  }
}

/** Whether both sides have the same entries up to the session's head. */
async function agree(a: Side, b: Side, session: StoredSession): Promise<boolean> {
  const others = readEntries(b.store, session, 0, session.head);
  let seen = 0;
  for await (const entry of readEntries(a.store, session, 0, session.head)) {
    if (!isSame(entry, (await others.next()).value)) return false;
    seen++;
  }
  return seen === session.head;
}

async function* inAppends(entries: AsyncIterable<Entry>): AsyncGenerator<Entry[]> {
  let group: Entry[] = [];
  let chars = 0;
  for await (const entry of entries) {
    const { length } = JSON.stringify(entry);
    if (group.length > 0 && chars + length > APPEND_CHARS) {
      yield group;
      [group, chars] = [[], 0];
    }
    group.push(entry);
    chars += length;
  }
  if (group.length > 0) yield group;
}

/** Entries and checkpoints. What an interrupted copy left is the beginning of the source's journals. */
export const JOURNALS: Part = {
  check: (from, to, count) =>
    forEachSession(to, from, async (session) => {
      if (!(await agree(to, from, session))) throw otherData(to, named(session));
      count("sessions", 1);
    }),

  copy: (from, to, count) =>
    forEachSession(from, to, async (session, copied) => {
      const { tenant, sessionId, head } = session;
      for await (const entries of inAppends(readEntries(from.store, session, copied, head))) {
        const checkpoint = entries.find(({ seq }) => seq === session.checkpoint)?.seq;
        const outcome = await to.store.append({ tenant, sessionId, entries, checkpoint });
        if (outcome !== "stored") throw difference(named(session));
        count("entries", entries.length);
      }
      count("sessions", 1);
    }),

  async verify(from, to, count) {
    let sessions = 0;
    await forEachSession(from, to, async (session, head) => {
      const hasSameEnds = head === session.head && (await to.store.lastCheckpoint(session)) === session.checkpoint;
      if (!hasSameEnds || !(await agree(from, to, session))) throw difference(named(session));
      sessions++;
      count("sessions", 1);
      count("entries", head);
    });
    if ((await lengthOf(to.contents.sessions())) !== sessions) throw difference("the number of sessions");
  },
};
