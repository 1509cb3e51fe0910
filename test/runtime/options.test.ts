import { describe, expect, it } from "vitest";
import { createRuntime, defineAgent, defineTool } from "../../src/index.js";
import { memoryStore, scriptedModel } from "../../src/testing.js";

const model = scriptedModel([]);
const agent = (options) => defineAgent({ name: "a", model, ...options });
const tool = (options) =>
  defineTool({ name: "t", description: "", input: { type: "object" }, effect: "read", execute: () => 1, ...options });
const runtime = (options) => createRuntime({ agents: [agent({})], store: memoryStore(), ...options });
const extension = (members) => runtime({ extensions: [members] });
const hook = (call, next) => next(call);

function refusal(attempt: () => unknown): string {
  try {
    attempt();
  } catch (error: any) {
    expect(error.code).toBe("invalid_config");
    return error.message;
  }
  throw new Error("It was accepted.");
}

describe("an option that does not fit", () => {
  class Misspelt {
    name = "x";
    wrapTools() {}
  }

  it.each([
    [agent, { citations: "false" }, 'citations of agent "a" must be true or false. It is the string "false".'],
    [agent, { description: () => "hi" }, 'description of agent "a" must be a string. It is a function.'],
    [agent, { model: "gpt" }, 'model of agent "a" must be a model, such as one from "tsmanus/models", or a function.'],
    [agent, { limits: { maxSteps: Number.NaN } }, 'limits.maxSteps of agent "a" must be a number of at least 1.'],
    [agent, { toolSearch: true }, "must be false, or an object with any of above, offer, always. It is true."],
    [agent, { toolSearch: { always: [1] } }, 'toolSearch.always[0] of agent "a" must be a string.'],
    [agent, { fallback: { breaker: { failure: 1 } } }, '"failure" is not a setting of fallback.breaker of agent "a".'],
    [agent, { lightModel: { ...model, vision: "no" } }, 'lightModel.vision of agent "a" must be true or false.'],
    [tool, { approval: "false" }, 'approval of tool "t" must be true or false, or a function.'],
    [tool, { execute: undefined }, 'execute of tool "t" must be a function. It is missing.'],
    [runtime, { policy: { selfApproval: "no" } }, "policy.selfApproval of createRuntime must be true or false."],
    [runtime, { clock: { now: Date.now } }, "clock of createRuntime must be a clock with now, monotonic and setTimer"],
    [runtime, { redact: [""] }, "redact[0] of createRuntime must be a RegExp or a string that is not empty"],
    [runtime, { extensions: ["audit"] }, "use loadExtensions"],
    [extension, { name: "x", wrapTool: true }, "extensions[0].wrapTool of createRuntime must be a function."],
    [extension, { name: "x", wrapTools: hook }, '"wrapTools" is not a setting of extension "x"'],
    [extension, { name: "x", beforeTool: hook }, '"beforeTool" is not a setting of extension "x"'],
    [extension, { name: "x", tool: [tool({})] }, '"tool" is not a setting of extension "x"'],
    [extension, new Misspelt(), '"wrapTools" is not a setting of extension "x"'],
  ])("is named, with what it takes: %#", (make, options, message) => {
    expect(refusal(() => make(options))).toContain(message);
  });

  it.each([agent, tool, runtime])("gets a message without internal options: %#", (make) => {
    expect(refusal(() => make({ other: 1 }))).not.toMatch(/folderOf|hooks|program|confirmation|protocol|agent,|server/);
  });

  it("is not quoted where it may be a secret", () => {
    expect(refusal(() => runtime({ redact: "hunter2" }))).not.toContain("hunter2");
  });
});

it("takes Infinity as a limit, and instances with state and helpers of their own", async () => {
  class Counter {
    name = "counter";
    closed = false;
    onLimit = () => {};
    #calls = 0;
    get calls() {
      return this.#calls;
    }
    clone() {}
    wrapModel(call, next) {
      this.#calls++;
      return next(call);
    }
  }
  const counter = new Counter();
  const agents = [agent({ model: scriptedModel(["ok"]), limits: { maxSteps: Number.POSITIVE_INFINITY } })];
  const made = runtime({ agents, extensions: [counter, { name: "plain", events: [], closed: false }] });
  expect((await made.run("a", "go", { limits: { tokenBudget: Number.POSITIVE_INFINITY } })).text).toBe("ok");
  expect(counter.calls).toBe(1);
  await made.close();
});
