import { messageOf, TSManusError } from "../../core/errors.js";
import type { Model } from "../../core/model.js";
import { type Recording, readRecording, record } from "../../testing/replay/recording.js";
import { type ReplayReport, replayRecording } from "../../testing/replay/replay.js";
import { EXIT, wrongCall } from "../exit.js";
import type { Flags } from "../flags.js";
import { runtimeOptions } from "../host.js";
import { openServers, requireServers } from "../mcp/servers.js";
import { checkTestPath, writeRegressionTest } from "../scaffold/regression-test.js";
import { chooseAgents } from "../settings/agents.js";
import { type Config, findConfig, loadConfigWithoutKeys } from "../settings/config.js";
import { remembering } from "../settings/memory.js";
import { chooseStore } from "../settings/store.js";
import type { Screen } from "../terminal/screen.js";
import { printDifferences } from "../views/differences.js";

export async function replay(screen: Screen, flags: Flags, [source = ""]: readonly string[]): Promise<number> {
  if (flags.test) checkTestPath(flags.test);
  const config = await loadConfigWithoutKeys(findConfig(flags.config));
  await config.options.queue?.close?.();
  const recording = /^run_\w+$/.test(source) ? await fromStore(source, flags, config) : readRecording(source);
  const report = await replayWithSettings(screen, flags, config, recording);
  if (flags.json) screen.json(report);
  else printDifferences(screen, report, flags.all ?? false);
  const isUnseen = !flags.middleware && config.options.extensions?.some(({ wrapTool }) => wrapTool);
  if (isUnseen) screen.warn("The extensions' wrapTool was left out. Pass --middleware to run it.");
  if (!flags.test) return report.differences.length === 0 ? EXIT.completed : EXIT.failed;
  const written = writeRegressionTest(flags.test, flags, recording, report);
  screen.note(screen.plain(`Wrote ${written.join(" and ")}.`));
  screen.warn("The recording holds the session's exact text, with nothing redacted. Read it before you commit it.");
  return EXIT.completed;
}

async function fromStore(runId: string, flags: Flags, config: Config): Promise<Recording> {
  const choice = await chooseStore(flags.store, config);
  const store = choice.open({ create: false });
  const { tenant = "default" } = flags;
  try {
    if ((await store.getRun(runId))?.summary.tenant === tenant) return await record({ store, runId });
    const where = choice.exists ? `in ${choice.name}, in the tenant "${tenant}"` : `without a store at ${choice.name}`;
    throw new TSManusError("not_found", `There is no run ${runId} ${where}.`);
  } finally {
    await store.close();
  }
}

async function replayWithSettings(
  screen: Screen,
  flags: Flags,
  config: Config,
  recording: Recording,
): Promise<ReplayReport> {
  const servers = await openServers(screen, flags, config);
  try {
    const { runId, sessionId, sessions } = recording;
    const started = sessions.get(sessionId)?.find((entry) => entry.runId === runId);
    requireServers(servers, runId, started?.type === "run.started" ? started.context : undefined);
    const agentSet = await chooseAgents(screen, flags, config, {
      mayUseLocal: false,
      standIn: recordedModel(recording),
      protect: [],
      tools: servers.tools,
      // Only for its tools' sake. It is never opened.
      withMemory: async (general) => (hadMemory(recording) ? remembering(general) : general),
    });
    const options = runtimeOptions(config, {
      ...agentSet,
      agents: [...agentSet.agents, ...(agentSet.teams?.values() ?? [])],
    });
    return await replayRecording(recording, options, { middleware: flags.middleware }).catch((cause: unknown) => {
      const isConfigs = config.path && cause instanceof TSManusError && cause.code === "invalid_config";
      throw isConfigs ? wrongCall(`Cannot use ${config.path}: ${messageOf(cause)}`, cause) : cause;
    });
  } finally {
    await servers.close();
  }
}

function hadMemory({ sessions }: Recording): boolean {
  return [...sessions.values()].flat().some((entry) => entry.type === "run.started" && entry.memories);
}

/** A team's briefs are cut to its model's window, so the general team needs that of the recording. */
function recordedModel({ sessions }: Recording): Model {
  const reply = [...sessions.values()].flat().find((entry) => entry.type === "model.replied");
  return {
    id: reply?.model ?? "recorded",
    contextWindow: reply?.fingerprint?.contextWindow,
    generate: () => Promise.reject(new TSManusError("model_error", "A replay calls no model.")),
  };
}
