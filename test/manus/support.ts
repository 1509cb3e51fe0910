import { createRuntime } from "tsmanus";
import { generalAgent } from "tsmanus/manus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { onTestFinished } from "vitest";
import { executable } from "../toolkit/python-support.js";

export const call = (name, input) => ({ calls: [{ name, input }] });
export const edit = (command, path, rest = {}) => call("str_replace_editor", { command, path, ...rest });
export const python = (code, rest = {}) => call("python_execute", { code, ...rest });

/** The general agent on a scripted model, with `work` in the current directory as its workspace. */
export function setUp(script, options = {}, runtimeOptions = {}) {
  const model = scriptedModel(script);
  const agent = generalAgent({ model, workspace: "work", python: executable, ...options });
  const policy = { grantExec: ["python_execute"] };
  const settings = { agents: [agent], store: memoryStore(), policy, ...runtimeOptions };
  const runtime = createRuntime(settings);
  onTestFinished(() => runtime.close());
  async function eventsOf(runId, type, view: any = runtime) {
    const events = [];
    for await (const event of (await view.open(runId)).events()) if (event.type === type) events.push(event);
    return events;
  }
  const finishedCalls = (runId, view?) => eventsOf(runId, "tool.finished", view);
  return { model, runtime, settings, eventsOf, finishedCalls };
}
