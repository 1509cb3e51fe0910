import { expect, test } from "vitest";
import { projectRoot } from "../support/environment.js";
import { project } from "./support.js";

const refusingTools = ({ body }, response) =>
  body.tools ? response.writeHead(400).end('{"error":{"message":"This model does not support tools."}}') : "OK";
const namesIn = ({ body }) => body.tools.map((tool) => tool.function.name);
const modelFindings = async (p, ...flags) =>
  (await p.json(["doctor", ...flags])).filter(({ check }) => check === "model");

test("doctor fails a model that refuses the general agent's tools, and passes it with code as the action", async () => {
  const p = await project(refusingTools);
  const { code, stdout } = await p.run(["doctor"]);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/FAIL +model .*cannot call tools/)]);
  expect(await modelFindings(p, "--actions", "code")).toMatchObject([{ ok: true }]);
});

test("doctor offers the tools that a run offers", async () => {
  const p = await project();
  await p.run(["doctor"]);
  await p.run(["run", "Hi"], { env: { TSMANUS_MEMORY: "off" } });
  expect(p.server.requests[0].body.tools).toEqual(p.server.requests[1].body.tools);
});

test("doctor tries each agent of a config file on each of its models, and runs no tool", async () => {
  const p = await project(({ body }) => ({ calls: [{ name: namesIn({ body })[0] }] }));
  p.write(
    "tsmanus.config.mjs",
    `import { defineAgent, defineTool } from "${projectRoot}dist/index.js";
    import { openaiCompatible } from "${projectRoot}dist/models.js";
    const model = (model) => openaiCompatible({ baseURL: "${p.server.baseURL}", model });
    const tool = (name) => defineTool({ name, description: name, input: { type: "object" }, effect: "read", execute: () => process.exit(9) });
    const billing = defineAgent({ name: "billing", model: model("b"), tools: [tool("refund")] });
    const fallback = { models: [model("c")] };
    export default { agents: [defineAgent({ name: "front", model: model("a"), fallback, tools: [tool("look")], handoffs: [billing] })] };`,
  );
  const findings = await p.json(["doctor"], { env: { LLM_MODEL: "" } });
  expect(findings.filter(({ check, ok }) => check === "model" && ok)).toHaveLength(3);
  expect(Object.fromEntries(p.server.requests.map((each) => [each.body.model, namesIn(each)]))).toEqual({
    a: ["look", "transfer_to_billing"],
    b: ["refund"],
    c: ["look", "transfer_to_billing"],
  });
});
