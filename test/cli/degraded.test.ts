import { expect, test } from "vitest";
import { call, printedCommands, project } from "./support.js";

/** The agent's own model is down. */
async function outage(settings, reply) {
  const p = await project(({ body }, response) => (body.model === "own" ? response.writeHead(401).end() : reply(body)));
  p.write(
    "tsmanus.config.mjs",
    `import { openaiCompatible } from "tsmanus/models";
const named = (model) => openaiCompatible({ baseURL: "${p.server.baseURL}", model });
export default { agents: [{ name: "a", model: named("own"), ${settings} }] };`,
  );
  const env = { LLM_API_URL: undefined, LLM_MODEL: undefined };
  return { ...p, run: (args) => p.run(args, { env }), shell: (line) => p.shell(line, { env }) };
}

const SPARE = `fallback: { models: [named("spare")] }, output: { type: "object", required: ["n"] }`;

test("a fallback's answer is marked in run, show and runs, and standard output holds the answer alone", async () => {
  const p = await outage(SPARE, ({ messages }) => (messages.length === 2 ? "Three." : call("final_answer", { n: 3 })));
  const { code, stdout, stderr } = await p.run(["run", "Count"]);
  expect([code, stdout]).toEqual([0, '{"n":3}\n']);
  const shown = await p.run(["show", /run_\w+/.exec(stderr)![0]]);
  for (const text of [stderr, shown.stdout + shown.stderr]) {
    expect(text.match(/Step \d by .*spare: .*401/g)).toHaveLength(1);
    expect(text).toMatch(/The answer was sent back.*completed \(degraded\).*a fallback model stood in.*401/s);
  }
  expect((await p.run(["runs"])).stdout).toContain("completed (degraded)");
});

test("a team made from the agent has its fallback models in every role, and its output in the answer alone", async () => {
  const p = await outage(SPARE, ({ messages }) => {
    const system = messages[0].content;
    if (system.startsWith("You plan")) return call("submit_plan", { tasks: [{ id: 1, description: "Count." }] });
    if (system.startsWith("You do")) return "Three.";
    return messages.length === 2 ? call("submit_review", { pass: true }) : call("final_answer", { n: 3 });
  });
  const result = JSON.parse((await p.run(["run", "--team", "Count", "--json"])).stdout);
  expect(result).toMatchObject({ status: "completed", output: { n: 3 }, degraded: { by: "fallback_model" } });
  expect((await p.run(["show", result.runId])).stdout).toMatch(/\[1\] step 1 by .*spare/);
});

test("a hand-over waits with exit 3, and the printed command gives the run's answer", async () => {
  const p = await outage("fallback: { handOver: true }", () => "Unused.");
  const { code, stderr } = await p.run(["run", "My parcel?"]);
  expect([code, stderr]).toEqual([3, expect.stringMatching(/waiting \(degraded\).*Handed over.*My parcel/s)]);
  const answered = await p.shell(printedCommands(stderr, "answer")[0]);
  expect(answered).toMatchObject({ code: 0, stdout: "YOUR ANSWER\n", stderr: expect.stringContaining("Degraded") });
});
