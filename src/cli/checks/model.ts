import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isDeepStrictEqual } from "node:util";
import { isWorkflow, linkedAgentsOf, modelsOf } from "../../core/agent.js";
import type { Prompt } from "../../core/agent-hooks.js";
import { systemClock } from "../../core/clock.js";
import { messageOf } from "../../core/errors.js";
import type { Model } from "../../core/model.js";
import type { Tool } from "../../core/tool.js";
import { factsOf } from "../../models/facts/facts.js";
import { cachedDefault, DEFAULT_LOCAL_MODEL } from "../../models/local/choice.js";
import { loadLlamaCpp } from "../../models/local/llama-cpp.js";
import { defaultCacheDir, parseSource, pathOf } from "../../models/local/source.js";
import { memoryStore } from "../../stores/memory.js";
import type { Diagnosis } from "../../toolkit/diagnose.js";
import { EXIT } from "../exit.js";
import type { Flags } from "../flags.js";
import { openRuntime } from "../host.js";
import type { LocalChoice } from "../local-model.js";
import { type AgentSet, chooseAgents, chooseModel, HOW_TO_SET_A_MODEL } from "../settings/agents.js";
import type { Config } from "../settings/config.js";
import { counted, duration } from "../terminal/format.js";
import type { Screen } from "../terminal/screen.js";
import { examine, type Finding } from "./finding.js";

const MODEL_WAIT_MS = 30_000;
/** Providers take no more tools than about this in one request, and an agent with more offers them by search. */
const MAX_TOOLS = 128;

/** One finding for each model that a run could use. `serverTools` are those of the MCP servers. */
export async function examineModels(
  screen: Screen,
  flags: Flags,
  config: Config,
  serverTools: readonly Tool[],
): Promise<Finding[]> {
  let agentSet: AgentSet;
  let prompts: Map<Model, Prompt[]>;
  try {
    if (!config.options.agents && !chooseModel(screen, flags, config)) return [await examineFallback()];
    const options = { mayUseLocal: false, isServer: true, protect: [], tools: serverTools };
    agentSet = await chooseAgents(screen, flags, config, { ...options, withMemory: async (general) => general });
    prompts = await promptsOf(config, agentSet);
  } catch (error) {
    return [{ check: "model", ok: false, detail: messageOf(error), exitCode: EXIT.wrongCall }];
  }
  if (prompts.size === 0) {
    const detail = "There is none to try: the agents are workflows, or choose a model for each run.";
    return [{ check: "model", ok: true, detail, exitCode: EXIT.completed }];
  }
  const { local } = agentSet;
  return Promise.all(
    [...prompts].map(([model, each]) =>
      examine("model", EXIT.failed, () =>
        model === local?.model ? diagnoseLocal(local) : diagnoseRemote(model, each),
      ),
    ),
  );
}

async function examineFallback(): Promise<Finding> {
  const local = await examine("model", EXIT.wrongCall, () => diagnoseLocal(undefined));
  const detail = `No model is set, so run and chat fall back on a small, slow local one. ${local.detail}`;
  return { check: "model", ok: false, detail, remedy: `${HOW_TO_SET_A_MODEL}.`, exitCode: EXIT.wrongCall };
}

/** For each model, a short request with the tools of each agent that uses it, as a run would offer them. */
async function promptsOf(
  config: Config,
  { agents: listed, policy, isGeneral }: AgentSet,
): Promise<Map<Model, Prompt[]>> {
  // The general agent's team has its model and its tools.
  const all = new Set(isGeneral ? listed.slice(0, 1) : listed);
  for (const agent of all) for (const linked of linkedAgentsOf(agent)) all.add(linked);
  const { runtime } = openRuntime(config, { agents: [...all], policy }, memoryStore());
  const prompts = new Map<Model, Prompt[]>();
  try {
    const descriptions = runtime.agents();
    for (const agent of all) {
      if (isWorkflow(agent)) continue;
      const tools = (descriptions.find(({ name }) => name === agent.name)?.tools ?? []).slice(0, MAX_TOOLS);
      const plain: Prompt = { system: "", messages: [{ role: "user", content: "Reply with OK." }], tools };
      const prompt = agent.hooks?.actions?.encode(plain) ?? plain;
      for (const model of modelsOf(agent)) {
        const known = prompts.get(model) ?? [];
        if (!known.some((each) => isDeepStrictEqual(each, prompt))) prompts.set(model, [...known, prompt]);
      }
    }
  } finally {
    await runtime.close();
  }
  return prompts;
}

async function diagnoseRemote(model: Model, prompts: readonly Prompt[]): Promise<Diagnosis> {
  const began = systemClock.monotonic();
  try {
    for (const prompt of prompts) {
      if (await replies(model, prompt)) continue;
      const detail = `${model.id} gave no reply in ${duration(systemClock.monotonic() - began)}.`;
      return { ok: false, detail, remedy: "Check the URL, your network and HTTPS_PROXY." };
    }
  } finally {
    await model.close?.();
  }
  const offered = new Set(prompts.flatMap(({ tools }) => tools.map(({ name }) => name))).size;
  const took = duration((systemClock.monotonic() - began) / prompts.length);
  const [provider, ...name] = model.id.split(":");
  const { retires } = factsOf(provider, name.join(":"));
  const ending = retires ? `. Its provider's date for its end is ${retires}` : "";
  return {
    ok: true,
    detail: `${model.id} replied in ${took}${offered ? `, with ${counted(offered, "tool")}` : ""}${ending}`,
  };
}

/** The request is dropped at the first sign of a reply, so no tool is called. */
async function replies(model: Model, prompt: Prompt): Promise<boolean> {
  const answered = new AbortController();
  const timeout = AbortSignal.timeout(Math.max(MODEL_WAIT_MS, model.idleMs ?? 0));
  try {
    const signal = AbortSignal.any([answered.signal, timeout]);
    await model.generate({ ...prompt, signal, onDelta: (_kind, text) => text && answered.abort() });
  } catch (error) {
    if (!answered.signal.aborted && !timeout.aborted) throw error;
  }
  return !timeout.aborted;
}

/** Loads a model that is on this machine, and downloads nothing. */
async function diagnoseLocal(local: LocalChoice | undefined): Promise<Diagnosis> {
  await loadLlamaCpp();
  const source = parseSource(local?.source ?? cachedDefault(undefined) ?? DEFAULT_LOCAL_MODEL.model);
  const cache = defaultCacheDir(process.env, process.platform, homedir());
  if (source.kind === "hub" && !existsSync(pathOf(source, cache))) {
    return { ok: true, detail: `${source.name} will be downloaded on first use, into ${cache}.` };
  }
  await local?.model.prepare().finally(() => local.model.close());
  return { ok: true, detail: `${source.name} is on this machine${local ? ", and loads" : ""}.` };
}
