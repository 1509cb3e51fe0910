import { accessSync, constants, existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { messageOf } from "../../core/errors.js";
import type { Model } from "../../core/model.js";
import { DEFAULT_LOCAL_MODEL } from "../../models/local/index.js";
import { loadLlamaCpp } from "../../models/local/llama-cpp.js";
import { defaultCacheDir, parseSource } from "../../models/local/source.js";
import { memoryStore } from "../../stores/memory.js";
import { sqliteStore } from "../../stores/sqlite/store.js";
import { type Diagnosis, diagnosePython, diagnoseSandbox } from "../../toolkit/diagnose.js";
import { EXIT } from "../exit.js";
import type { Flags } from "../flags.js";
import { openRuntime } from "../host.js";
import type { LocalChoice } from "../local-model.js";
import { chooseModel, HOW_TO_SET_A_MODEL, type ModelChoice, withModel } from "../settings/agents.js";
import { type Config, findConfig, loadConfig } from "../settings/config.js";
import { loadEnvFile } from "../settings/env-file.js";
import { chooseStore } from "../settings/store.js";
import { duration, oneLine } from "../terminal/format.js";
import type { Screen } from "../terminal/screen.js";

const MODEL_WAIT_MS = 30_000;

interface Finding extends Diagnosis {
  readonly check: string;
  /** The exit code that it calls for. A finding that is not `ok` and has 0 is a warning. */
  readonly exitCode: number;
}

export async function doctor(screen: Screen, flags: Flags): Promise<number> {
  let config: Config | undefined;
  const settings = await examine("settings", EXIT.wrongCall, async () => {
    loadEnvFile();
    config = await loadConfig(findConfig(flags.config));
    await checkOptions(config);
    const dotEnv = statSync(".env", { throwIfNoEntry: false })?.isFile() ? ".env" : "no .env";
    return { ok: true, detail: `${dotEnv}, ${config.path ?? "no config file"}` };
  });
  screen.busy("Checking");
  const findings = await Promise.all([
    settings,
    settings.ok && config ? examineModels(screen, flags, config) : [],
    settings.ok ? examine("store", EXIT.failed, () => diagnoseStore(flags, config as Config)) : [],
    // A config file's own agents may have no use for Python.
    examine("python", config?.options.agents ? EXIT.completed : EXIT.failed, diagnosePython),
    examine("sandbox", EXIT.completed, diagnoseSandbox),
  ]).then((groups) => groups.flat());
  screen.busy(undefined);
  if (flags.json) screen.json(findings.map(({ exitCode, ...finding }) => finding));
  else for (const finding of findings) tell(screen, finding);
  return Math.max(...findings.map(({ exitCode }) => exitCode));
}

function tell(screen: Screen, { check, ok, detail, remedy, exitCode }: Finding): void {
  const [style, mark] = ok
    ? (["green", "ok  "] as const)
    : exitCode
      ? (["red", "FAIL"] as const)
      : (["yellow", "warn"] as const);
  screen.print(`${screen.paint(style, mark, screen.out)}  ${check.padEnd(8)}  ${oneLine(screen.plain(detail))}`);
  if (remedy) screen.print(`${" ".repeat(16)}${oneLine(screen.plain(remedy))}`);
}

/** A check that throws is a finding too: the library's errors say how to mend their cause. */
async function examine(check: string, exitCode: number, diagnose: () => Promise<Diagnosis>): Promise<Finding> {
  const diagnosis = await diagnose().catch((error: unknown) => ({ ok: false, detail: messageOf(error) }));
  return { check, ...diagnosis, exitCode: diagnosis.ok ? EXIT.completed : exitCode };
}

/** By making a runtime of them, on a store of its own. */
async function checkOptions(config: Config): Promise<void> {
  const { agents = [], policy } = config.options;
  const scratch = { path: "", name: "", exists: false, open: memoryStore };
  await openRuntime(config, { agents, policy }, scratch, false).runtime.close();
}

async function examineModels(screen: Screen, flags: Flags, config: Config): Promise<Finding[]> {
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
  const models = agents ? withModel(agents, choice?.model).map(({ model }) => model) : [choice?.model as Model];
  return Promise.all(
    [...new Set(models)].map((model) =>
      examine("model", EXIT.failed, () => (model === choice?.local?.model ? diagnoseLocal(choice.local) : ping(model))),
    ),
  );
}

/** One short request, which is dropped at the first sign of a reply. */
async function ping(model: Model): Promise<Diagnosis> {
  const began = Date.now();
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
      const detail = `${model.id} gave no reply in ${duration(Date.now() - began)}.`;
      return { ok: false, detail, remedy: "Check the URL, your network and HTTPS_PROXY." };
    }
    if (!answered.signal.aborted) throw error;
  } finally {
    await model.close?.();
  }
  return { ok: true, detail: `${model.id} replied in ${duration(Date.now() - began)}` };
}

/** Loads a model that is on this machine, and downloads nothing. */
async function diagnoseLocal(local: LocalChoice | undefined): Promise<Diagnosis> {
  await loadLlamaCpp();
  const source = parseSource(local?.source ?? DEFAULT_LOCAL_MODEL.model);
  const cache = defaultCacheDir(process.env, process.platform, homedir());
  if (source.kind === "hub" && !existsSync(join(cache, source.repo, source.file))) {
    return { ok: true, detail: `${source.name} will be downloaded on first use, into ${cache}.` };
  }
  await local?.model.prepare().finally(() => local.model.close());
  return { ok: true, detail: `${source.name} is on this machine${local ? ", and loads" : ""}.` };
}

async function diagnoseStore(flags: Flags, config: Config): Promise<Diagnosis> {
  const { path, name, exists, open } = await chooseStore(flags.store, config);
  if (path !== undefined) {
    let nearest = path;
    while (!existsSync(nearest)) nearest = dirname(nearest);
    if (!isWritable(nearest) || (!exists && !statSync(nearest).isDirectory())) {
      const remedy = "Pass --store with a file in a folder that you can write to.";
      return { ok: false, detail: `${path} cannot be written, because of ${nearest}.`, remedy };
    }
  }
  // SQLite's native module is loaded by opening a database, so one in memory stands in for a file yet to be made.
  const store = exists ? open({ create: false }) : sqliteStore(":memory:");
  await store.listRuns({ limit: 1 }).finally(() => store.close());
  return { ok: true, detail: exists ? name : `${name} will be made by the first run` };
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
