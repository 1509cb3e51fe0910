import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { call, inTurn, NO_MODEL, project, SHOP } from "../cli/support.js";
import { projectRoot } from "../support/environment.js";

function install({ dir }) {
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(projectRoot, join(dir, "node_modules/tsmanus"));
}

const nodeTest = (p, path, options = {}) => p.shell(`"${process.execPath}" --test ${path}`, options);

describe("tsmanus replay", () => {
  test("shows what a fix changes, and writes a test that passes until the fix is undone", async () => {
    const p = await project(inTurn(call("refund", { order: "7" }), "Refunded."));
    install(p);
    const careless = SHOP.replace("approval: true,", "");
    p.write("tsmanus.config.mjs", careless);
    const { runId } = await p.json(["run", "Refund 7"]);
    const store = readFileSync(join(p.dir, ".tsmanus/tsmanus.db"));
    expect(await p.run(["replay", runId])).toMatchObject({ code: 0, stdout: expect.stringContaining("does the same") });

    p.write("tsmanus.config.mjs", SHOP);
    const { code, stdout } = await p.run(["replay", runId]);
    expect(code).toBe(1);
    expect(stdout).toContain("shop · step 1 · call 1.1\n  The call of refund now waits for approval;");
    expect((await p.run(["replay", runId, "--test", "test/事故.test.mjs"])).code).toBe(0);
    expect((await p.run(["replay", runId, "--test", "test/事故.test.mjs"])).stderr).toContain("already there");
    expect((await nodeTest(p, "事故.test.mjs", { cwd: join(p.dir, "test") })).code).toBe(0);
    p.write("tsmanus.config.mjs", careless);
    expect((await nodeTest(p, "test/事故.test.mjs")).code).toBe(1);

    expect(p.read("ledger")).toBe("default:7\n");
    expect(p.server.requests).toHaveLength(2);
    expect(readFileSync(join(p.dir, ".tsmanus/tsmanus.db")).equals(store)).toBe(true);
  });

  test("needs no model for the general agent, leaves its workspace alone, and keeps to the tenant", async () => {
    const create = call("str_replace_editor", { command: "create", path: "a.txt", file_text: "old" });
    const p = await project(inTurn(create, "Written."));
    const { runId } = await p.json(["run", "Write", "--workspace", "out", "--tenant", "acme"]);
    p.write("out/a.txt", "edited since");
    const report = await p.json(["replay", runId, "--tenant", "acme"], { env: NO_MODEL });
    expect(report).toEqual({ runId, steps: 2, calls: 1, differences: [] });
    expect(p.read("out/a.txt")).toBe("edited since");
    expect(await p.run(["replay", runId])).toMatchObject({ code: 2, stderr: expect.stringContaining("no run") });
  });

  test.each([undefined, SHOP])("knows the team that --team made (%#)", async (config) => {
    const tasks = ["a", "b"].map((id) => ({ id, description: id, dependsOn: [] }));
    const p = await project(({ body: { tools = [], messages } }) => {
      const [first] = tools.map((tool) => tool.function.name);
      if (messages.at(-1).role === "tool" || !first?.startsWith("submit_")) return "Done.";
      return call(first, { tasks, finalGoalCheck: "Done.", pass: true });
    });
    if (config) p.write("tsmanus.config.mjs", config);
    const { runId } = await p.json(["run", "--team", "Go"]);
    expect(await p.json(["replay", runId])).toMatchObject({ steps: 7, differences: [] });
  });
});

describe("tsmanus init", () => {
  test("writes a test that passes and a config that runs, and overwrites nothing", async () => {
    const p = await project(inTurn(call("refund", { orderId: "1042", cents: 2000 }), "Refunded."));
    install(p);
    expect((await p.run(["init"], { env: NO_MODEL })).code).toBe(0);
    const tested = await nodeTest(p, "", { env: NO_MODEL });
    expect(tested).toMatchObject({ code: 0, stdout: expect.stringMatching(/pass 1\b/) });
    expect((await p.run(["run", "Refund"], { env: NO_MODEL })).stderr).toContain("ARK_API_KEY");
    expect(await p.json(["run", "Refund"])).toMatchObject({ status: "completed", text: "Refunded." });
    expect(p.server.requests[1].body.messages.at(-1).content).toBe("Refunded 2000 cents of order 1042.");
  });

  test.each(["tools/refund.mjs", "tsmanus.config.ts", "test"])("writes nothing beside a file %s", async (name) => {
    const p = await project();
    p.write(name, "mine");
    expect(await p.run(["init"])).toMatchObject({ code: 2, stderr: expect.stringContaining("Nothing was written") });
    expect([p.read(name), p.has("tsmanus.config.mjs")]).toEqual(["mine", false]);
  });
});
