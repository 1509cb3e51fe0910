// A floor: the bare loop plus an append-only journal. One commit for the prompt, one after each
// model turn, one before and one after each tool call. Text deltas are not journaled.
import { DatabaseSync } from "node:sqlite";
import { create as createLoop } from "./floor-http.mjs";

export function create(options) {
  const db = new DatabaseSync(options.file);
  db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    CREATE TABLE journal (run INTEGER, seq INTEGER, kind TEXT, data TEXT, PRIMARY KEY (run, seq))`);
  const insert = db.prepare("INSERT INTO journal VALUES (?, ?, ?, ?)");
  let runs = 0;
  const loop = createLoop(options, () => {
    const run = ++runs;
    let seq = 0;
    return (kind, data) => insert.run(run, ++seq, kind, data);
  });
  return {
    run: loop.run,
    close() {
      loop.close();
      db.close();
    },
  };
}
