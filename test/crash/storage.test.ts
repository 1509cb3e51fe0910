import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { describe, expect, it, onTestFinished } from "vitest";
import { requires } from "../support/environment.js";
import { untilTrue } from "../support/until.js";
import { obedient, stage } from "./support/stage.js";

const works = ([program, ...args]: string[]) => spawnSync(program, [...args, "true"]).status === 0;
const storeError = (cause) => ({ reason: "store_error", error: { message: expect.stringContaining(cause) } });

/** A stage whose model does `beforeReply` just before its first reply, and so before the call's intent is stored. */
function stageWith(beforeReply) {
  return stage(async (request) => {
    if (request.index === 0) await beforeReply();
    return obedient(request);
  });
}

describe("on a full disk (a tmpfs of 2 MB)", () => {
  function onSmallDisk(context, { actor, disk }, settings = {}) {
    const under = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--size", "2097152", "--tmpfs", disk];
    requires(context, works(under), "bubblewrap with --size");
    return actor({ under, leaseMs: 300, ...settings });
  }

  it("no call and no run starts, and the run goes on once there is room", async (context) => {
    let fill;
    const scene = await stageWith(async () => {
      fill = await owner.ask("fillDisk");
    });
    const owner = await onSmallDisk(context, scene);
    const failed = await owner.finish("start", "charge a");
    expect([fill, failed]).toMatchObject(["ENOSPC", storeError("disk is full")]);
    await expect(owner.ask("start", "charge b")).rejects.toMatchObject({ code: "store_error" });
    expect(scene.ledger()).toEqual([]);

    await owner.ask("freeDisk");
    expect((await owner.finish("resume", failed.runId)).status).toBe("completed");
    expect(scene.ledger()).toEqual(["a"]);
  });

  it("a call whose result cannot be stored is not run again, and nobody is asked about it", async (context) => {
    const scene = await stage();
    const owner = await onSmallDisk(context, scene, { hold: true });
    const runId = await owner.ask("start", "charge a");
    await untilTrue(() => scene.ledger().length === 1);
    await owner.ask("fillDisk");
    scene.release();
    expect(await owner.ask("result", runId)).toMatchObject(storeError("disk is full"));

    await owner.ask("freeDisk");
    expect(await owner.finish("resume", runId)).toMatchObject({ status: "completed", requests: [] });
    expect(scene.ledger()).toEqual(["a"]);
  });
});

describe("with the database locked by another process", () => {
  async function locked(settings) {
    let locker;
    const scene = await stageWith(() => {
      locker = new Sqlite(scene.db).exec("BEGIN IMMEDIATE");
    });
    onTestFinished(() => void locker?.close());
    const owner = await scene.actor(settings);
    const runId = await owner.ask("start", "charge a");
    await untilTrue(() => locker);
    return { ...scene, owner, runId, unlock: () => locker.exec("ROLLBACK") };
  }

  it("a short lock is ridden out, and the call waits for it", async () => {
    const { owner, runId, unlock, ledger, server } = await locked({});
    await untilTrue(async () => (await owner.ask("failedWrites")) >= 3);
    expect(ledger()).toEqual([]);
    unlock();
    expect((await owner.ask("result", runId)).status).toBe("completed");
    expect([ledger(), server.requests.length]).toEqual([["a"], 2]);
  });

  it("a lock that outlasts the lease starts nothing, and another process finishes the run", async () => {
    const { owner, runId, unlock, ledger, actor } = await locked({ leaseMs: 300 });
    expect(await owner.ask("result", runId)).toMatchObject(storeError("database is locked"));
    const other = await actor();
    expect(ledger()).toEqual([]);
    unlock();
    expect((await other.finish("resume", runId)).status).toBe("completed");
    expect(ledger()).toEqual(["a"]);
  });
});

it("five processes can create one store at once, again and again", async () => {
  const { actor, disk } = await stage();
  const actors = await Promise.all(Array.from({ length: 5 }, () => actor({ isOpen: false })));
  for (let round = 0; round < 10; round++) {
    const db = join(disk, `new-${round}`, "runs.db");
    await Promise.all(actors.map(({ ask }) => ask("open", db)));
    const results = await Promise.all(actors.map(({ finish }) => finish("start", "go")));
    for (const { runId } of results) expect((await actors[0].ask("get", runId)).status).toBe("completed");
  }
});

it("an external call starts only after its intent has been written and synced", async (context) => {
  const { actor, dir } = await stage();
  const trace = join(dir, "trace");
  const under = ["strace", "-y", "-s", "5000", "-e", "trace=write,pwrite64,fsync,fdatasync", "-o", trace];
  requires(context, works(under), "strace");
  const traced = await actor({ under });
  await traced.finish("start", "charge a");
  traced.child.disconnect();
  await traced.exited;

  const calls = readFileSync(trace, "utf8").split("\n");
  const effect = calls.findIndex((call) => /^write\(\d+<[^>]*\/ledger>/.test(call));
  const onLog = calls.slice(0, effect).filter((call) => /^\w+\(\d+<[^>]*\/runs\.db-wal>/.test(call));
  expect(effect).toBeGreaterThan(0);
  expect(onLog.some((call) => call.includes("tool.started"))).toBe(true);
  expect(onLog.at(-1)).toMatch(/^f(data)?sync\(.*= 0$/);
});
