import { join } from "node:path";
import { createRuntime, defineTool } from "tsmanus";
import { generalAgent } from "tsmanus/manus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { onTestFinished } from "vitest";
import { z } from "zod";
import { requires, scratchDir } from "../support/environment.js";
import { until } from "../support/until.js";
import { executable, requiresPython } from "./python-support.js";

export const bash = (command, rest = {}) => ({ calls: [{ name: "bash", input: { command, ...rest } }] });
export const background = (command, rest = {}) => bash(command, { background: true, timeout: 40, ...rest });
export const python = (code, rest = {}) => ({ calls: [{ name: "python_execute", input: { code, ...rest } }] });
/** Runs the test's `onHost` as a tool of the run. */
export const ON_HOST = { calls: [{ name: "on_host", input: {} }] };

/** The option `sandbox` for a kind of sandbox. An image is no part of the project, so without one the test skips. */
export function sandboxOf(context, kind) {
  requiresPython(context, kind === "bubblewrap" && "auto");
  if (kind !== "container") return kind === "bubblewrap" && "auto";
  const [, engine, image] = /^(\w+):(.+)/.exec(process.env.TSMANUS_TEST_CONTAINER ?? "") ?? [];
  requires(context, image, "docker:IMAGE or podman:IMAGE in TSMANUS_TEST_CONTAINER");
  return { engine, image };
}

/** A session of the general agent in a real runtime. */
export function session({ onHost = () => "", store = memoryStore(), ...options }: any = {}) {
  const outside = scratchDir();
  const root = options.workspace ?? join(outside, "workspace");
  const replies: any[] = [];
  const model = scriptedModel(() => replies.shift() ?? "Done.");
  const execute = (_, ctx) => onHost(ctx);
  const tools = [defineTool({ name: "on_host", description: "-", input: z.object({}), effect: "write", execute })];
  const settings = { model, workspace: root, python: executable, undoDir: join(outside, "undo"), tools, ...options };
  const agent = generalAgent(settings);
  const runtime = createRuntime({ agents: [agent], store, policy: { grantExec: true }, recover: false });
  onTestFinished(() => runtime.close());
  const asked: any[] = [];

  /** Makes one run of these calls, answers each request with `approve`, and gives the calls' results. */
  async function run(calls, { approve = true } = {}) {
    replies.push(...calls);
    let result: any = await runtime.run("manus", "Go on.", { sessionId: "s" });
    while (result.status === "waiting") {
      const [request] = result.requests;
      asked.push(request);
      result = await (await runtime.respond(result.runId, request.id, { approve })).result();
    }
    return resultsOf(result);
  }

  /** Takes over the run of a process that has died, once its lease is over, and goes on with these calls. */
  async function recover(calls) {
    replies.push(...calls);
    const handle = await until(async () => (await runtime.recover()).resumed[0] ?? Promise.reject(new Error("none")));
    return resultsOf(await handle.result());
  }

  async function resultsOf({ runId }) {
    const outputs: string[] = [];
    for await (const event of (await runtime.open(runId)).events()) {
      if (event.type === "tool.finished") outputs.push(event.output);
    }
    return outputs;
  }
  return { run, recover, asked, root, outside, model, agent, store };
}
