import { randomBytes } from "node:crypto";
import { resolve } from "node:path";
import { type Agent, isWorkflow, type Limits } from "../core/agent.js";
import { withAttachments } from "../core/attachments.js";
import { TSManusError } from "../core/errors.js";
import type { RunSummary } from "../core/result.js";
import { copyIntoWorkspace, snapshotWorkspace } from "../toolkit/files.js";
import { openWorkspace } from "../toolkit/workspace/workspace.js";
import { wrongCall } from "./exit.js";
import type { Flags } from "./flags.js";
import { agentNamed, type Host } from "./host.js";
import { serversContext } from "./mcp/servers.js";
import type { RunPresenter } from "./run-presenter.js";
import type { AgentSet } from "./settings/agents.js";
import { workspaceIn, workspaceOfRun } from "./workspace.js";

export function limitsIn({ maxSteps, tokenBudget }: Flags): Limits | undefined {
  return maxSteps || tokenBudget ? { maxSteps, tokenBudget } : undefined;
}

function chooseAgent(agentSet: AgentSet, flags: Flags, last: string | undefined): Agent {
  const name = flags.agent ?? last ?? (agentSet.agents[0] as Agent).name;
  const agent = agentNamed(agentSet, name);
  if (!agent) {
    const names = agentSet.agents.map((each) => each.name);
    throw wrongCall(`There is no agent named "${name}". Pass --agent with one of: ${names.join(", ")}.`);
  }
  if (!flags.team || agent.program?.kind === "team") return agent;
  const listed = agentSet.agents.find(({ program }) => program?.kind === "team");
  const team = (flags.agent === undefined || agentSet.isGeneral ? listed : undefined) ?? agentSet.teams?.get(name);
  if (team) return team;
  if (isWorkflow(agent))
    throw wrongCall(`No team can be made from the workflow "${name}". Leave out --team, or pass another --agent.`);
  throw wrongCall(`No team can be made from "${name}": another agent has the name "${name}-team". Rename that one.`);
}

/** A session with its agent and workspace, in which `run` starts one run and `chat` many. */
export class Conversation {
  readonly sessionId: string;
  readonly agent: string;
  readonly workspace: string;
  /** The session's last run before this command. */
  readonly latest: RunSummary | undefined;
  readonly #host: Host;
  #filesToMention: readonly string[] = [];

  /** Without a flag, a session keeps the agent and the workspace of its last run. */
  static async open(host: Host): Promise<Conversation> {
    const { flags, view, store, tenant, agentSet } = host;
    const sessionId = flags.session ?? `ses_${randomBytes(8).toString("hex")}`;
    const [latest] = await view.runs({ sessionId, limit: 1 });
    const agent = chooseAgent(agentSet, flags, latest?.via ?? latest?.agent).name;
    const kept = latest ? await workspaceOfRun(store, latest) : workspaceIn({ tenant, sessionId });
    return new Conversation(host, sessionId, agent, resolve(flags.workspace ?? kept), latest);
  }

  private constructor(host: Host, sessionId: string, agent: string, workspace: string, latest?: RunSummary) {
    this.#host = host;
    this.sessionId = sessionId;
    this.agent = agent;
    this.workspace = workspace;
    this.latest = latest;
  }

  checkIdle(): void {
    const { latest } = this;
    if (latest?.status !== "waiting" && latest?.status !== "running") return;
    const { next } = this.#host;
    throw new TSManusError(
      "session_busy",
      `Session "${this.sessionId}" has a run that is ${latest.status}. ` +
        `Go on with \`${next.executing("resume", latest.runId)}\`, or end it with \`${next.reading("cancel", latest.runId)}\`.`,
    );
  }

  /** Makes a workspace that was asked for, and copies the files in. The next message names them. */
  async seedWorkspace(): Promise<void> {
    const { flags, protect, agentSet, screen } = this.#host;
    if (flags.file) this.#filesToMention = await copyIntoWorkspace(this.workspace, flags.file, { protect });
    else if (flags.workspace) await openWorkspace(this.workspace, protect);
    else return;
    if (agentSet.isGeneral || flags.json) return;
    screen.warn(
      `The config file's agent decides where it works. Its tools find ${this.workspace} in context.workspace.`,
    );
  }

  /** Starts a run and stays with it. Gives the exit code. */
  async say(presenter: RunPresenter, text: string, announces: boolean): Promise<number> {
    const { view, flags, protect, servers, agentSet } = this.#host;
    const { sessionId, workspace, agent } = this;
    // A list of files would spoil the JSON that a workflow with a schema takes.
    const input = agentNamed(agentSet, agent)?.program?.input ? text : withAttachments(text, this.#filesToMention);
    const snapshot = await snapshotWorkspace(workspace, { protect });
    const context = { workspace, ...serversContext(servers) };
    const handle = await view.start(agent, input, { sessionId, context, limits: limitsIn(flags) });
    this.#filesToMention = [];
    if (announces) presenter.announce(agent, handle);
    return presenter.present({ handle, knownUpTo: 0, workspace, snapshot });
  }
}
