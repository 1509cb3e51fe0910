import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import { defineAgent, type FixedAgent, LIMITS, type Limits, MODEL, SKILLS, TOOLS } from "../core/agent.js";
import { TSManusError } from "../core/errors.js";
import type { RunInfo } from "../core/identity.js";
import type { Model } from "../core/model.js";
import { checkOptions, is, type Shape } from "../core/options.js";
import type { Tool } from "../core/tool.js";
import { bashTool } from "../toolkit/bash/tool.js";
import { recordingChanges } from "../toolkit/changes/recorder.js";
import { noticingOverwrites } from "../toolkit/editor/noticing.js";
import { editorTool } from "../toolkit/editor/tool.js";
import { protectingGit } from "../toolkit/git/guard.js";
import { gitCommitTool } from "../toolkit/git/tool.js";
import { providingPackages } from "../toolkit/packages/providing.js";
import { installPackagesTool } from "../toolkit/packages/tool.js";
import { type ContainerOptions, SANDBOX } from "../toolkit/process/find-sandbox.js";
import { SANDBOX_LIMITS, type SandboxLimits } from "../toolkit/process/limits.js";
import { SANDBOX_NETWORK, type SandboxNetwork } from "../toolkit/process/network/hosts.js";
import { Machine, type PackageOptions } from "../toolkit/python/machine.js";
import { pythonTool } from "../toolkit/python/tool.js";
import { searchFilesTool } from "../toolkit/search/tool.js";
import { terminateTool } from "../toolkit/terminate.js";
import { fetchTool, WEB_FETCH, type WebFetchOptions } from "../toolkit/web/fetch-tool.js";
import { type WebSearchOptions, webSearchTool } from "../toolkit/web/search-tool.js";
import { withFiles } from "../toolkit/workspace/files.js";
import { STATE_FOLDER } from "../toolkit/workspace/protection.js";
import { openWorkspace, type WorkspaceOf } from "../toolkit/workspace/workspace.js";
import { askHumanTool } from "../tools/ask-human.js";
import { brief } from "./briefing.js";
import { CODE_ACTIONS } from "./code-actions/format.js";
import { withProject } from "./project.js";
import { type Actions, PROMPTS } from "./prompt.js";
import { review } from "./review.js";
import { defaultSkills, skillFolders } from "./skills.js";
import { defaultWorkspace, eraseWorkspace, type FindWorkspace } from "./workspaces.js";

const MAX_STEPS = 50;

/** Relative paths are taken from the current directory. */
export interface GeneralAgentOptions {
  readonly model: Model;
  /**
   * How the model acts. With "code" it is sent no tools: it writes a fenced Python block, which runs as a
   * `python_execute` call. Defaults to "code" for a local model, and otherwise to "tools".
   */
  readonly actions?: Actions;
  /** One folder for every run, or each run's folder. Defaults to one for each session, under `.tsmanus/workspaces/`. */
  readonly workspace?: string | ((run: RunInfo) => string);
  /** Each workspace is one session's alone, so erasing the session removes it. A default workspace always is. */
  readonly ownsWorkspace?: boolean;
  /** Defaults to "manus". */
  readonly name?: string;
  /** Follow the built-in prompt. */
  readonly instructions?: string;
  /** Offered beside the built-in tools. */
  readonly tools?: readonly Tool[];
  /** Folders of skills, beside the built-in ones and the workspace's `.agents/skills`. `false` takes all away. */
  readonly skills?: FixedAgent["skills"];
  /** `maxSteps` defaults to 50. */
  readonly limits?: Limits;
  /** The interpreter's path or name. Defaults to `python3`, else `python`, on the PATH. */
  readonly python?: string;
  /** "auto", the default, uses bubblewrap where it works. Without a sandbox, each Python or bash call needs approval. */
  readonly sandbox?: "auto" | false | ContainerOptions;
  /** The hosts that sandboxed code may reach. By default, those that a person approves. */
  readonly sandboxNetwork?: SandboxNetwork;
  /** What sandboxed code may use. Each limit has a default. */
  readonly sandboxLimits?: SandboxLimits;
  /** Installs pandas, matplotlib and others when code first needs them, and adds `install_packages`. Off by default. */
  readonly packages?: boolean | PackageOptions;
  /** Further files and folders to hide from the editor, the search and sandboxed code, such as a store in the workspace. */
  readonly protect?: readonly string[];
  /** Where the editor keeps the old content of files. Defaults to `.tsmanus/undo`. */
  readonly undoDir?: string;
  /** `false` takes `web_fetch` away. By default it reads public addresses only. */
  readonly webFetch?: false | WebFetchOptions;
  /** Adds `web_search`. */
  readonly webSearch?: WebSearchOptions;
}

const PATH = is.matching("a path", /./);

export const GENERAL_AGENT: Shape<GeneralAgentOptions> = {
  model: is.required(MODEL),
  actions: is.oneOf("tools", "code"),
  workspace: is.either(PATH, is.func),
  ownsWorkspace: is.flag,
  name: is.filledText,
  instructions: is.text,
  tools: TOOLS,
  skills: SKILLS,
  limits: LIMITS,
  python: is.matching("the path or name of an interpreter", /./),
  sandbox: SANDBOX,
  sandboxNetwork: SANDBOX_NETWORK,
  sandboxLimits: SANDBOX_LIMITS,
  packages: is.either(is.flag, is.options<PackageOptions>({ cacheDir: PATH, onProgress: is.func })),
  protect: is.listOf(PATH, "a list of paths"),
  undoDir: PATH,
  webFetch: is.either(is.oneOf(false), WEB_FETCH),
  webSearch: is.object,
};

/**
 * An agent that runs code and edits files in a workspace, and reads the web. It makes no folder until a tool is called.
 * The runtime denies Python and bash unless its policy has `grantExec: ["python_execute", "bash"]`.
 */
export function generalAgent(options: GeneralAgentOptions): FixedAgent {
  checkOptions("generalAgent", options, is.options(GENERAL_AGENT));
  if (options.ownsWorkspace && typeof options.workspace === "string")
    throw new TSManusError(
      "invalid_config",
      "ownsWorkspace needs a workspace function: one folder is every session's.",
    );
  const undoDir = resolve(options.undoDir ?? `${STATE_FOLDER}/undo`);
  const folderOf = folders(options);
  const python =
    options.python && basename(options.python) !== options.python ? resolve(options.python) : options.python;
  const readOnly = skillFolders(options.skills);
  const actions = options.actions ?? (options.model?.id?.startsWith("local:") ? "code" : "tools");
  const { hosts, ask = actions === "tools" && options.webFetch !== false } = options.sandboxNetwork ?? {};
  const network = { hosts, ask, allow: options.webFetch ? options.webFetch.allow : [] };
  const machine = new Machine({ python, sandbox: options.sandbox, network, packages: options.packages, readOnly });
  const hidden = [...(options.protect ?? []).map((path) => resolve(path)), undoDir, machine.cache.root];
  const workspaceOf: WorkspaceOf = async (run) => openWorkspace(folderOf(run), hidden);
  const findWorkspace: FindWorkspace = async (run) => (existsSync(folderOf(run)) ? workspaceOf(run) : undefined);
  const runningCode = (make: (workspaceOf: WorkspaceOf) => Tool): Tool => {
    const tool = recordingChanges(protectingGit(workspaceOf, make), workspaceOf, undoDir);
    return providingPackages(noticingOverwrites(tool, workspaceOf, undoDir), workspaceOf, machine);
  };
  const own = [
    runningCode((guarded) => pythonTool(guarded, machine, options.sandboxLimits)),
    runningCode((guarded) => bashTool(guarded, machine, options.sandboxLimits)),
    ...(machine.mayInstall ? [installPackagesTool(workspaceOf, machine)] : []),
    editorTool(workspaceOf, undoDir),
    searchFilesTool(workspaceOf),
    gitCommitTool(workspaceOf, undoDir),
    ...(options.webFetch === false
      ? []
      : [fetchTool(options.webFetch, { workspaceOf, undoDir, sandboxLimits: options.sandboxLimits })]),
    ...(options.webSearch ? [webSearchTool(options.webSearch)] : []),
    askHumanTool(),
    terminateTool(workspaceOf),
  ];
  return defineAgent({
    name: options.name ?? "manus",
    instructions: [PROMPTS[actions], options.instructions].filter(Boolean).join("\n\n"),
    model: options.model,
    tools: [...own, ...(options.tools ?? [])],
    skills: options.skills !== false && readOnly,
    // Every line of its prompt counts for a small model, so it gets skills only if the host asks.
    defaultSkills: actions === "tools" || options.skills ? defaultSkills(findWorkspace) : undefined,
    toolSearch: { always: own.map(({ name }) => name) },
    limits: { ...options.limits, maxSteps: options.limits?.maxSteps ?? MAX_STEPS },
    hooks: {
      brief: async (request) =>
        withProject(await brief(request, findWorkspace, machine, actions), request, {
          findWorkspace,
          undoDir,
          actions,
        }),
      review: (answer) => review(answer, findWorkspace, actions),
      actions: actions === "code" ? CODE_ACTIONS : undefined,
      equip: (tool) => withFiles(tool, { workspaceOf, undoDir, sandboxLimits: options.sandboxLimits }),
    },
    folderOf,
    async eraseFiles(run: RunInfo): Promise<void> {
      const folder = folderOf(run);
      if (!options.ownsWorkspace && folder !== defaultWorkspace(inRootSession(run))) return;
      await machine.erasePackages(folder);
      await eraseWorkspace(folder, undoDir);
    },
  });
}

/** A child run works where its root does. */
function inRootSession(run: RunInfo): RunInfo {
  return run.root ? { ...run, ...run.root } : run;
}

function folders({ workspace = defaultWorkspace }: GeneralAgentOptions): (run: RunInfo) => string {
  const fixed = typeof workspace === "string" ? resolve(workspace) : undefined;
  return (run) => {
    const folder = typeof workspace === "function" ? workspace(inRootSession(run)) : fixed;
    if (typeof folder === "string" && folder !== "") return resolve(folder);
    throw new TSManusError("invalid_config", "The workspace function of generalAgent must return a path.");
  };
}
