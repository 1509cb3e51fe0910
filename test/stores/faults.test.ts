import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { claim, note, record, session } from "../../src/testing/contracts/store-subject.js";
import { has, intercepted } from "../crash/support/stores.js";
import { ask, freshStoreUrl, SERVERS, storeAt } from "../support/databases.js";
import { projectRoot } from "../support/environment.js";
import { ownServer } from "../support/own-server.js";
import { faultyProxy } from "../support/proxy.js";
import { call, deferred, setUp, tool } from "../support/runtime.js";
import { until } from "../support/until.js";

const OUTAGE = { code: "store_error", retryable: true };

function writer(...args) {
  const child = spawn(process.execPath, [join(projectRoot, "test/stores/support/writer.mjs"), ...args], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

describe.each(SERVERS)("on %s", (kind) => {
  it("a run outlives a crash of the server, and its effect happens once", { timeout: 180_000 }, async (context) => {
    const server = await ownServer(context, kind);
    const store = await storeAt(server.url);
    const [started, crashed] = [deferred(), deferred()];
    const charge = vi.fn(() => {
      started.resolve();
      return crashed.promise;
    });
    const tools = [tool("charge", charge, { effect: "external", timeoutMs: 120_000 })];
    const { runtime } = setUp([call("charge"), "Done."], tools, { store, leaseMs: 120_000 });
    const run = await runtime.start("a", "go");
    await started.promise;
    await server.crash();
    await expect(store.getRun(run.id)).rejects.toMatchObject(OUTAGE);
    crashed.resolve();
    await server.start();
    expect(await run.result()).toMatchObject({ status: "completed" });
    expect(charge).toHaveBeenCalledOnce();
  });

  it("an append whose answer is lost with its connection is stored once", async (context) => {
    const url = freshStoreUrl(context, kind);
    const [proxy, direct] = [await faultyProxy(url), await storeAt(url)];
    const key = { tenant: "default", sessionId: "s" };
    const outcomes: string[] = [];
    const store = intercepted(await storeAt(proxy.url), async (write, pass) => {
      if (!has(write, "tool.started")) return pass();
      if (outcomes.length === 0) {
        proxy.mute();
        void until(async () => expect(await direct.heads([key])).toEqual([write.entries.at(-1).seq])).then(proxy.cut);
      }
      const outcome = pass();
      outcomes.push(await outcome.catch(() => "threw"));
      return outcome;
    });
    const charge = vi.fn(() => "paid");
    const { runtime } = setUp([call("charge"), "Done."], [tool("charge", charge, { effect: "external" })], { store });
    expect(await runtime.run("a", "go", { sessionId: "s" })).toMatchObject({ status: "completed" });
    expect([outcomes[0], outcomes.at(-1), charge.mock.calls.length]).toEqual(["threw", "seq_conflict", 1]);
    expect((await direct.read(key, 0, 99)).filter(({ type }) => type === "tool.started")).toHaveLength(1);
  });

  it("connections that hang cost one timeout between them", async (context) => {
    const proxy = await faultyProxy(freshStoreUrl(context, kind));
    const store = await storeAt(`${proxy.url}&timeoutMs=2000`);
    await until(() => Promise.all(["a", "b", "c", "d"].map((id) => store.getRun(id))));
    proxy.mute();
    await expect(store.getRun("r")).rejects.toMatchObject({
      ...OUTAGE,
      message: expect.stringMatching(/no answer within/),
    });
    expect(await store.getRun("r")).toBeUndefined();
    proxy.mute();
    await store.close();
  });

  it("a process that is frozen while it writes blocks nobody, and goes on when it wakes", async (context) => {
    const url = freshStoreUrl(context, kind);
    const [child, store] = [writer(url), await storeAt(url)];
    const sessions = Array.from({ length: 20 }, (_, index) => ({ ...session, sessionId: `s${index}` }));
    for (let round = 0; round < 8; round++) {
      await once(child.stdout, "data");
      await sleep(round * 3);
      child.kill("SIGSTOP");
      // What it had sent may still land, so a conflict is tried again. A lock would make the append throw.
      for (const key of sessions) {
        const write = { ...key, run: record(key.sessionId, key), claims: [{ key: key.sessionId, claim }] };
        const append = async () => store.append({ ...write, entries: [note((await store.heads([key]))[0] + 1)] });
        while ((await append()) !== "stored");
      }
      child.kill("SIGCONT");
    }
    await once(child.stdout, "data");
  });

  it("an idle store does not keep its process alive", async (context) => {
    expect(await once(writer(freshStoreUrl(context, kind), "once"), "exit")).toEqual([0, null]);
  });
});

it("PostgreSQL keeps a flushed append through a crash, even with synchronous_commit off", async (context) => {
  const server = await ownServer(context, "postgres", ["--synchronous_commit=off"]);
  const store = await storeAt(server.url);
  expect((await store.health!()).risks).toEqual([expect.stringContaining("synchronous_commit is off")]);
  await store.append({ ...session, entries: [note(1)] });
  // This process of the test's server would write the log out within moments, asked or not.
  const walWriter = async () =>
    (await ask(server.url, "SELECT pid, wait_event FROM pg_stat_activity WHERE backend_type = 'walwriter'"))[0];
  const { pid } = await walWriter();
  // It must be frozen at rest: in the middle of a write it holds a lock that the flush needs.
  await until(async () => {
    process.kill(pid, "SIGSTOP");
    const { wait_event } = await walWriter();
    if (wait_event === "WalWriterMain") return;
    process.kill(pid, "SIGCONT");
    throw new Error(`The WAL writer is busy: ${wait_event}`);
  });
  await store.append({ ...session, entries: [note(2)], flush: true }).finally(() => process.kill(pid, "SIGKILL"));
  await server.crash();
  await server.start();
  expect(await until(() => store.heads([session]))).toEqual([2]);
});

it("Redis 7.2 or later is asked to flush, where it would not by itself", async (context) => {
  const { url } = await ownServer(context, "redis", ["--appendfsync", "everysec"]);
  if (/redis_version:([0-6]|7\.[01])\./.test(await ask(url, ["INFO"]))) context.skip("needs Redis 7.2");
  const store = await storeAt(url);
  const waits = async () => /cmdstat_waitaof:calls=(\d+)/.exec(await ask(url, ["INFO", "commandstats"]))?.[1];
  await store.append({ ...session, entries: [note(1)] });
  expect(await waits()).toBeUndefined();
  await store.append({ ...session, entries: [note(2)], flush: true });
  expect(await waits()).toBe("1");
});

it("a Redis that is full or has become a replica stores nothing of an append, and takes it later", async (context) => {
  const { url } = await ownServer(context, "redis");
  const store = await storeAt(url);
  const append = (seq) => store.append({ ...session, entries: [note(seq)], run: record(`r${seq}`) });
  await append(1);
  const faults = [
    [/OOM/, ["CONFIG", "SET", "maxmemory", "1"], ["CONFIG", "SET", "maxmemory", "0"]],
    [/READONLY/, ["REPLICAOF", "127.0.0.1", new URL(url).port], ["REPLICAOF", "NO", "ONE"]],
  ] as const;
  for (const [index, [reason, begin, end]] of faults.entries()) {
    await ask(url, begin);
    await expect(append(index + 2)).rejects.toMatchObject({ ...OUTAGE, message: expect.stringMatching(reason) });
    await ask(url, end);
    expect([await store.getRun(`r${index + 2}`), await append(index + 2)]).toEqual([undefined, "stored"]);
  }
});
