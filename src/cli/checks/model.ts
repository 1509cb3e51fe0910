import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { type Agent, childAgentsOf, isWorkflow } from "../../core/agent.js";
import { systemClock } from "../../core/clock.js";
import { messageOf } from "../../core/errors.js";
import type { Model } from "../../core/model.js";
import { cachedDefault, DEFAULT_LOCAL_MODEL } from "../../models/local/choice.js";
import { loadLlamaCpp } from "../../models/local/llama-cpp.js";
import { defaultCacheDir, parseSource, pathOf } from "../../models/local/source.js";
import type { Diagnosis } from "../../toolkit/diagnose.js";
import { EXIT } from "../exit.js";
import type { Flags } from "../flags.js";
import type { LocalChoice } from "../local-model.js";
import { chooseModel, HOW_TO_SET_A_MODEL, type ModelChoice, withModel } from "../settings/agents.js";
import type { Config } from "../settings/config.js";
import { duration } from "../terminal/format.js";
import type { Screen } from "../terminal/screen.js";
import { examine, type Finding } from "./finding.js";

const MODEL_WAIT_MS = 30_000;

/** One finding for each model that a run could use. */
export async function examineModels(screen: Screen, flags: Flags, config: Config): Promise<Finding[]> {
  let choice: ModelChoice | undefined;
  try {
    choice = chooseModel(screen, flags.model, config);
  } catch (error) {
    return [{ check: "model", ok: false, detail: messageOf(error), exitCode: EXIT.wrongCall }];
  }
  const { agents } = config.options;
  if (!agents && !choice) {
    const local = await examine("model", EXIT.wrongCall, () => diagnoseLocal(undefined));
    const detail = `No model is set, so run and chat fall back on a small, slow local one. ${local.detail}`;
    return [{ check: "model", ok: false, detail, remedy: `${HOW_TO_SET_A_MODEL}.`, exitCode: EXIT.wrongCall }];
  }
  const models = agents ? withModel(agents, choice?.model).flatMap(modelsOf) : [choice?.model as Model];
  if (models.length === 0)
    return [
      {
        check: "model",
        ok: true,
        detail: "There is none to try: the agents are workflows, or choose a model for each run.",
        exitCode: EXIT.completed,
      },
    ];
  return Promise.all(
    [...new Set(models)].map((model) =>
      examine("model", EXIT.failed, () => (model === choice?.local?.model ? diagnoseLocal(choice.local) : ping(model))),
    ),
  );
}

function modelsOf(agent: Agent): Model[] {
  if (isWorkflow(agent)) return childAgentsOf(agent).flatMap(modelsOf);
  return typeof agent.model === "function" ? [] : [agent.model];
}

/** One short request, which is dropped at the first sign of a reply. */
async function ping(model: Model): Promise<Diagnosis> {
  const began = systemClock.monotonic();
  const answered = new AbortController();
  const timeout = AbortSignal.timeout(Math.max(MODEL_WAIT_MS, model.idleMs ?? 0));
  try {
    await model.generate({
      system: "",
      messages: [{ role: "user", content: "Reply with OK." }],
      tools: [],
      signal: AbortSignal.any([answered.signal, timeout]),
      onDelta: (_kind, text) => text && answered.abort(),
    });
  } catch (error) {
    if (timeout.aborted) {
      const detail = `${model.id} gave no reply in ${duration(systemClock.monotonic() - began)}.`;
      return { ok: false, detail, remedy: "Check the URL, your network and HTTPS_PROXY." };
    }
    if (!answered.signal.aborted) throw error;
  } finally {
    await model.close?.();
  }
  return { ok: true, detail: `${model.id} replied in ${duration(systemClock.monotonic() - began)}` };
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
