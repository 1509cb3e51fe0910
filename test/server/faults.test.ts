import { agentTool, defineAgent, TSManusError } from "tsmanus";
import { structuredLogs } from "tsmanus/telemetry";
import { scriptedModel } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { resultOfCode } from "../../src/toolkit/process/code-tool.js";
import { call, collect, tool } from "../support/runtime.js";
import { scriptedTeam, submit } from "../team/support.js";
import { authenticate, served } from "./support.js";

const SECRET = "db.internal:5432";
const INSTRUCTIONS = "Never offer more than 10 percent.";
const ann = { tenant: "acme", user: "ann" };

const fail = () => {
  throw new Error(`cannot reach ${SECRET}`);
};
const outage = () => new TSManusError("model_error", `503 from ${SECRET}`, { retryable: true, retryAfterMs: 1 });
const down = () => scriptedModel(outage, { id: "down" });
const usesTool = ({ messages }) => (messages.at(-1).role === "user" ? call("t", { task: "Go" }) : "Sorry.");
const withTool = (execute, settings = {}, options = {}) => ({ tools: [tool("t", execute, settings)], ...options });
const withTeam = (parts) => ({ agents: [scriptedTeam({ orchestrator: () => submit({ a: [] }), ...parts }).team] });
const child = (settings) => agentTool(defineAgent({ name: "t", model: scriptedModel(usesTool), ...settings }));
const failsAfter = { name: "x", wrapTool: (invocation, next) => next(invocation).then(fail) };

const FAULTS: Record<string, () => any> = {
  "a read": () => withTool(fail),
  "a long error": () => withTool(() => Promise.reject(new Error(SECRET.repeat(1_000)))),
  "an error that the model reads again": () => ({
    ...withTool(() => Promise.reject(new Error(SECRET.repeat(1_000)))),
    script: ({ messages }) =>
      [call("t"), call("read_output", { search: "internal" }), "Sorry."][(messages.length - 1) / 2],
  }),
  "an external call": () => withTool(fail, { effect: "external" }),
  reconcile: () => withTool(() => Promise.reject(new Error("reset")), { effect: "external", reconcile: fail }),
  "an approval function": () => withTool(() => "", { approval: fail }),
  "a business key": () => withTool(() => "", { effect: "write", businessKey: fail }),
  "a schema": () => withTool(() => "", { input: z.looseObject({}).refine(fail) }),
  "an output": () => withTool(() => ({ toJSON: fail })),
  "the policy": () => withTool(() => "", {}, { policy: { check: fail } }),
  wrapTool: () => withTool(() => "", {}, { extensions: [{ name: "x", wrapTool: fail }] }),
  "wrapTool, after a write": () => withTool(() => "", { effect: "write" }, { extensions: [failsAfter] }),
  wrapModel: () => ({ extensions: [{ name: "x", wrapModel: fail }] }),
  "the provider": () => ({ script: outage }),
  "the provider, before a fallback": () => ({
    script: outage,
    agent: { fallback: { models: [scriptedModel(() => "Hi.")] } },
  }),
  "the provider, before a hand-over": () => ({ script: outage, agent: { fallback: { handOver: true } } }),
  "the light model": () => ({ script: () => "Hi.", agent: { lightModel: down() } }),
  "the route function": () => ({ agent: { lightModel: down(), route: fail } }),
  "a child's tool": () => ({ tools: [child({ tools: [tool("t", fail, { effect: "external" })] })] }),
  "a child's provider": () => ({ tools: [child({ model: down() })] }),
  "a team's worker": () => withTeam({ worker: outage }),
  "a team's critic": () => withTeam({ critic: outage }),
  "a team's orchestrator": () => withTeam({ orchestrator: outage }),
  "a team's coordinator": () => withTeam({ coordinator: outage }),
};

async function setUpWith({ script = usesTool, tools = [], extensions = [], agent, ...options }: any) {
  const lines: object[] = [];
  const keep = (fields) => void lines.push(fields);
  const logs = structuredLogs({ logger: { debug: keep, info: keep, warn: keep, error: keep } });
  const parts = await served(script, tools, {
    ...options,
    agent: { instructions: INSTRUCTIONS, ...agent },
    extensions: [logs, ...extensions],
    server: { authenticate },
  });
  return { ...parts, lines };
}

/** All that can be read of session "s", over HTTP and in the library. */
async function everything({ api, runtime }, identity) {
  const client = api.as([identity.tenant, identity.user, ...(identity.roles ?? [])].join("/"));
  const view = runtime.as(identity);
  const exported = await collect(view.export({ sessionId: "s" }));
  const paths = ["/v1/runs", "/v1/runs?search=go", "/v1/sessions", "/v1/sessions/s", "/v1/requests", "/api/chat/s"];
  const read: unknown[] = [exported];
  for (const { type, runId, step } of exported.map((line) => JSON.parse(line))) {
    if (type === "model.replied") paths.push(`/v1/runs/${runId}/steps/${step}/prompt`);
    if (type !== "run.started") continue;
    paths.push(`/v1/runs/${runId}`, `/v1/runs/${runId}/events`);
    read.push(await (await view.open(runId)).result());
  }
  for (const path of paths) {
    const response = await client.send("GET", path);
    expect([path, response.status]).toEqual([path, 200]);
    read.push(await response.text());
  }
  return JSON.stringify(read);
}

it.each(Object.keys(FAULTS))(
  "a fault in %s reaches an admin and the log, and a user only as a trace id",
  async (name) => {
    const parts = await setUpWith(FAULTS[name]());
    const user = parts.api.as("acme/ann");
    const message = { role: "user", parts: [{ type: "text", text: "Go" }] };
    const live = [
      await (await user.send("POST", "/api/chat", { id: "s", message })).text(),
      await (await user.send("POST", "/api/manus/chat", { prompt: "Go" })).text(),
      JSON.stringify(
        await collect(
          (await parts.runtime.as(ann).start((await user.get("/v1/agents")).body.agents[0].name, "Go")).events(),
        ),
      ),
    ];
    const seen = [...live, await everything(parts, ann)].join("\n");
    expect(seen).not.toContain(SECRET);
    expect(seen).not.toContain(INSTRUCTIONS);
    expect(await everything(parts, { ...ann, user: "root", roles: ["admin"] })).toContain(SECRET);
    const logged: any = parts.lines.findLast((line) => JSON.stringify(line).includes(SECRET));
    expect(seen).toContain(`trace id ${logged.traceId}`);
  },
);

describe("a user with no role", () => {
  it("still reads a refusal, a denial, a limit, and what their own code printed", async () => {
    const exit = { output: "NameError: x", code: 1, timedOut: false, notes: [] };
    const code = { language: "Python", seconds: 1, ifSilent: "", run: async () => exit } as any;
    const tools = [
      tool("t", (_, ctx) => ctx.refuse("No such order.")),
      tool("d", () => ""),
      tool("python_execute", (_, ctx) => resultOfCode(ctx, code)),
    ];
    const parts = await setUpWith({
      script: [call("t"), call("d"), call("python_execute")],
      tools,
      agent: { limits: { maxSteps: 3 } },
      policy: { check: ({ tool }) => (tool === "d" ? { decision: "deny", reason: "After hours." } : undefined) },
    });
    await parts.runtime.as(ann).run("a", "Go", { sessionId: "s" });
    const seen = await everything(parts, ann);
    for (const text of ["No such order.", "After hours.", "NameError: x", "limit of 3 steps"])
      expect(seen).toContain(text);
  });

  it("leaves the cause of an unknown outcome to the approver who settles it", async () => {
    const { runtime } = await setUpWith(FAULTS["an external call"]());
    await runtime.as(ann).run("a", "Go");
    const requests = await runtime.as({ ...ann, user: "max", roles: ["approver"] }).requests();
    expect(requests).toMatchObject([{ reason: expect.stringContaining(SECRET) }]);
  });

  it("reads no metrics", async () => {
    const { api } = await setUpWith({});
    const statusFor = async (who) => (await api.as(who).send("GET", "/metrics")).status;
    expect([await statusFor("acme/ann"), await statusFor("acme/root/admin")]).toEqual([403, 200]);
  });

  it.each([
    [{ maxSteps: 3 }, 403],
    [{ tokenBudget: 1_000_001 }, 403],
    [{ maxSteps: 2, tokenBudget: 1_000_000 }, 200],
  ])("resumes within the agent's limits only: %j", async (limits, status) => {
    const parts = await setUpWith({ ...withTool(() => ""), agent: { limits: { maxSteps: 2 } } });
    const { runId } = await parts.runtime.as(ann).run("a", "Go", { limits: { maxSteps: 1 } });
    const resume = async (who) => (await parts.api.as(who).post(`/v1/runs/${runId}/resume`, { limits })).status;
    expect([await resume("acme/ann"), await resume("acme/root/admin")]).toEqual([status, 200]);
  });
});
