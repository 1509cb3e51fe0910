import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { createRuntime } from "tsmanus";
import { sqliteStore } from "tsmanus/sqlite";
import { describe, expect, it, onTestFinished } from "vitest";
import { MIGRATIONS, migrate } from "../../src/stores/sqlite/schema.js";
import { scratchDir } from "../support/environment.js";

describe("a SQLite file", () => {
  it("is the default store, under .tsmanus", async () => {
    const [dir, before] = [scratchDir(), process.cwd()];
    process.chdir(dir);
    onTestFinished(() => process.chdir(before));
    await createRuntime({ agents: [] }).close();
    expect(existsSync(join(dir, ".tsmanus/tsmanus.db"))).toBe(true);
  });

  it("is migrated in one transaction, and refused by an older release", async () => {
    const path = join(scratchDir(), "app.db");
    const db = new Sqlite(path);
    db.exec("CREATE TABLE runs (id); INSERT INTO runs VALUES (7); PRAGMA user_version = 42");
    await sqliteStore(path).close();
    const next = [...MIGRATIONS, "CREATE TABLE tsmanus_next (id)"];
    expect(() => migrate(db, [...next, "NOT SQL"])).toThrow(/syntax/);
    await sqliteStore(path).close();
    migrate(db, next);
    expect(() => sqliteStore(path)).toThrow(
      expect.objectContaining({ code: "store_format", message: expect.stringContaining("Upgrade") }),
    );
    expect([db.prepare("SELECT id FROM runs").pluck().get(), db.pragma("user_version", { simple: true })]).toEqual([
      7, 42,
    ]);
    db.close();
  });

  it("keeps nothing of an append that fails halfway, and takes the next one", async () => {
    const store = sqliteStore(join(scratchDir(), "new folder", "app.db"));
    onTestFinished(() => store.close());
    const session = { tenant: "t", sessionId: "s" };
    const note = (seq, text) => ({ type: "run.noted", runId: "r", at: 1, seq, text }) as const;
    await expect(store.append({ ...session, entries: [note(1, "lost"), note(1, "twice")] })).rejects.toThrow(/UNIQUE/);
    expect(await store.append({ ...session, entries: [note(1, "kept")] })).toBe("stored");
    expect(await store.read(session, 0, 9)).toEqual([note(1, "kept")]);
  });

  it("that is no database is named, and left as it is", () => {
    const path = join(scratchDir(), "notes.txt");
    writeFileSync(path, "These are my notes, and no database.");
    expect(() => sqliteStore(path)).toThrow(/Cannot open the store .*notes.txt.*not a database/);
    expect(readFileSync(path, "utf8")).toBe("These are my notes, and no database.");
  });
});
