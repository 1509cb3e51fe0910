import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { inspect } from "node:util";
import { postgresMemoryStorage } from "tsmanus/postgres";
import { redisMemoryStorage } from "tsmanus/redis";
import { memoryStorageContract } from "tsmanus/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { ANN, fact, put } from "../../src/testing/contracts/memory/subject.js";
import { projectRoot } from "../support/environment.js";
import { until } from "../support/until.js";
import { fill, freshPlace, memoriesIn } from "./servers.js";
import { memoryWith, seeded, storageAt } from "./support.js";

const FACTORIES = { postgres: postgresMemoryStorage, pgvector: postgresMemoryStorage, redis: redisMemoryStorage };
const SERVERS = ["postgres", "redis"];

describe.each([...SERVERS, "pgvector"])("the contract on %s", (kind) => {
  let place;
  const contract = memoryStorageContract(() => () => FACTORIES[kind](place), { contents: true });
  for (const { name, run } of contract.filter(({ name }) => kind !== "pgvector" || /vector|cosine/.test(name))) {
    it(name, async (context) => {
      place = await freshPlace(context, kind);
      await run();
    }, 120_000);
  }
});

describe.each(SERVERS)("memories on %s", (kind) => {
  const fresh = async (context) => memoriesIn(await freshPlace(context, kind));

  it("are recalled in Chinese and English", async (context) => {
    const { as } = memoryWith({ store: await fresh(context) });
    const facts = [
      "用户对花生过敏。",
      "用户住在杭州市西湖区。",
      "The user's daughter plays the cello 🎻",
      "Nul\0 stays",
    ];
    for (const text of facts) await as("ann").remember(text);
    const queries = ["我能吃花生酱吗？", "杭州", "who is playing cellos?", "nul"];
    expect(await Promise.all(queries.map(as("ann").recall))).toEqual(facts.map((text) => [text]));
    expect(await as("bob").recall("杭州")).toEqual([]);
  });

  it("score as they do in SQLite, through churn", async (context) => {
    const storages = [await fresh(context), storageAt()];
    const below = seeded(5);
    for (let i = 0; i < 250; i++) {
      const text = [`own${i}`, ...Array.from({ length: below(6) }, () => `w${below(1 + below(30))}`)].join(" ");
      const [visibility, owner] = [below(4) ? "user" : "tenant", below(5) ? "ann" : "bob"] as any;
      const memory = fact(`m${i}`, text, { visibility, owner, replaces: below(3) ? undefined : `m${below(i)}` });
      const forgotten = below(10) === 0 && { tenant: "t", id: `m${below(i)}` };
      const [ours, theirs] = await Promise.all(
        storages.map(async (each) => [(await put(each, memory))?.id, forgotten && (await each.delete(forgotten))]),
      );
      expect(ours).toEqual(theirs);
    }
    for (const terms of [["w0"], ["w1", "w7", "w20"], ["own249", "w3", "absent"]]) {
      const [ours, theirs] = await Promise.all(storages.map((each) => each.search(ANN, terms, 250)));
      expect(ours.length).toBeGreaterThan(5);
      expect(ours).toEqual(theirs.map(({ memory, score }) => ({ memory, score: expect.closeTo(score, 9) })));
    }
  });

  it("with a common word are found newest first", async (context) => {
    const storage = await fresh(context);
    const memories = Array.from({ length: 1200 }, (_, i) => fact(`m${i}`, `all ${i % 2 ? "odd" : "even"} x${i}`));
    await fill(storage, memories);
    const first = async (...terms) => (await storage.search(ANN, terms, 1))[0].memory.id;
    expect([await first("all"), await first("even"), await first("all", "x3")]).toEqual(["m1199", "m1198", "m3"]);
  });

  it("keep to their own place on the server", async (context) => {
    const [one, other] = [await fresh(context), await fresh(context)];
    await put(one, fact("a", "tea"));
    expect([await other.search(ANN, ["tea"], 5), await other.delete({ until: Infinity })]).toEqual([[], 0]);
    expect(await one.list({ tenant: "t", limit: 5 })).toHaveLength(1);
  });

  it("are deleted once by several erasers at once", async (context) => {
    const place = await freshPlace(context, kind);
    const erasers = await Promise.all([place, place, place].map(memoriesIn));
    const memories = Array.from({ length: 450 }, (_, i) => fact(`m${i}`, `tea ${i}`, { tenant: i % 3 ? "t" : "u" }));
    await fill(erasers[0], memories);
    const filters = [{ tenant: "t" }, { until: Date.now() }, { tenant: "u", owner: "ann" }];
    const counts = await Promise.all(erasers.map((each, i) => each.delete(filters[i])));
    expect([counts[0] + counts[1] + counts[2], await erasers[0].delete({ until: Date.now() })]).toEqual([450, 0]);
  });

  it("are one old or new fact, after processes that start together are killed", async (context) => {
    const place = await freshPlace(context, kind);
    const script = `
      import { ${kind}MemoryStorage as connect } from "tsmanus/${kind}";
      const storage = connect(process.argv[1]);
      const memory = ${JSON.stringify(fact("first", "", { visibility: "tenant" }))};
      console.log("ready");
      await new Promise((go) => process.stdin.once("data", go));
      await storage.upsert({ ...memory, tenant: "u" }, { terms: [], fingerprint: "" });
      console.log("migrated");
      for (let i = 0; ; i++) {
        const [old] = await storage.list({ tenant: "t", limit: 1 });
        const id = crypto.randomUUID();
        if (old) await storage.upsert({ ...memory, id, replaces: old.id }, { terms: ["tea"], fingerprint: id });
        if (old && i % 30 === 29) console.log("busy");
      }`;
    const writers = [1, 2, 3].map(() => {
      const child = spawn(process.execPath, ["--input-type=module", "-e", script, place], { cwd: projectRoot });
      onTestFinished(() => void child.kill("SIGKILL"));
      child.stderr.pipe(process.stderr);
      return child;
    });
    const heard = () => Promise.all(writers.map((child) => once(child.stdout, "data")));
    await heard();
    for (const child of writers) child.stdin.write("\n");
    await heard();
    const [storage, busy] = [await memoriesIn(place), heard()];
    await put(storage, fact("first", "tea"));
    await busy;
    await Promise.all(writers.map((child) => child.kill("SIGKILL") && once(child, "exit")));
    // A write that was sent may still land, but each read sees one fact.
    expect(await storage.list({ tenant: "t", limit: 9 })).toMatchObject([{ replaces: expect.any(String) }]);
    await until(async () => expect(await storage.search(ANN, ["tea"], 9)).toHaveLength(1));
  });

  it("fail with an error that holds no password, while the server is away", async () => {
    const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const storage = await memoriesIn(`${kind}://me:hunter2@127.0.0.1:${(server.address() as any).port}/0`);
    const error = await put(storage, fact("a", "tea")).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "store_error", retryable: true });
    expect(inspect(error)).not.toContain("hunter2");
  });
});
