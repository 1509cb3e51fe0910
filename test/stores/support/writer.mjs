// Appends to sessions, runs and claims for ever, and prints a dot for each round. With "once", it never closes its store.
import { claim, locateStore, note, record } from "../../../dist/internals.js";

const [url, once] = process.argv.slice(2);
const store = (await locateStore(url, "url")).open();
const sessions = Array.from({ length: 20 }, (_, index) => ({ tenant: "t", sessionId: `s${index}` }));
do {
  const heads = await store.heads(sessions);
  const appends = sessions.map(({ tenant, sessionId }, index) => {
    const run = record(sessionId, { sessionId, owner: "me" });
    const entries = [note(heads[index] + 1, "x".repeat(20_000))];
    return store.append({ tenant, sessionId, entries, run, claims: [{ key: sessionId, claim }] });
  });
  await Promise.all([...appends, store.renew("me", ["s0", "s1"], 1_000)]);
  process.stdout.write(".");
} while (!once);
