import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { memoriesIn } from "../memory/servers.js";
import { freshStoreUrl } from "../support/databases.js";
import { call, inTurn, project } from "./support.js";

const offered = ({ body }) => body.tools.map((tool) => tool.function.name);

test.for(["sqlite", "postgres", "redis"])(
  "the general agent keeps its memories in a %s store",
  async (kind, context) => {
    const store = freshStoreUrl(context, kind);
    const p = await project(inTurn(call("remember", { text: "用户对花生过敏。" }), "记住了。", "不能。", "可以。"));
    for (const args of [["我对花生过敏。"], ["我能吃花生酱吗？"], ["我能吃花生酱吗？", "--tenant", "other"]]) {
      expect((await p.json(["run", ...args, "--store", store])).status).toBe("completed");
    }
    const told = p.server.requests.slice(2).map(({ body }) => JSON.stringify(body.messages).includes("对花生过敏"));
    expect(told).toEqual([true, false]);
    expect(await (await memoriesIn(store)).list({ tenant: "default", limit: 5 })).toHaveLength(1);
    expect(existsSync(join(p.dir, ".tsmanus/tsmanus.db"))).toBe(false);
  },
);

test("with MySQL it has no memory, and doctor says so", async (context) => {
  const store = freshStoreUrl(context, "mysql");
  const p = await project();
  expect((await p.json(["run", "go", "--store", store])).status).toBe("completed");
  expect(offered(p.server.requests[0])).not.toContain("remember");
  expect((await p.run(["doctor", "--store", store])).stdout).toContain("no long-term memory");
});

test("TSMANUS_MEMORY=off takes the memory away", async () => {
  const p = await project();
  await p.run(["run", "go"], { env: { TSMANUS_MEMORY: "OFF" } });
  expect(offered(p.server.requests[0])).not.toContain("remember");
  expect(await p.run(["run", "go"], { env: { TSMANUS_MEMORY: "no" } })).toMatchObject({ code: 2 });
});
