import { defineTool } from "../../core/define-tool.js";
import type { Tool, ToolContext } from "../../core/tool.js";
import { CodeProcess } from "../process/code-process.js";
import { type CodeResult, codeRules, DEFAULT_SECONDS, resultOfCode } from "../process/code-tool.js";
import { limitsOf, type SandboxLimits } from "../process/limits.js";
import { fileHint, missingPathIn } from "../process/name-hints.js";
import { type CodeSetting, runCode } from "../process/run-code.js";
import type { Job } from "../process/run-process.js";
import { RunSandbox } from "../process/run-sandbox.js";
import type { Machine } from "../python/machine.js";
import { codeEnvironment } from "../python/run-python.js";
import { refusingBadInput } from "../refusals.js";
import type { WorkspaceOf } from "../workspace/workspace.js";
import { type BashInput, bashInput, startsNoCode } from "./input.js";
import { BACKGROUND_LAUNCHER, LAUNCHER, readExitCode } from "./launcher.js";

const DESCRIPTION =
  "Run a bash command in the workspace, and get what it prints. " +
  "Each call is a new shell with no input: files stay; cd and variables do not, nor processes without background.";

/** How long a call waits for a background process to listen or to fail. */
const START_SECONDS = 5;

const LEAVES_A_PROCESS = /\bnohup |[^&]&\s*$/;
const ENDS_WITH_CALL = 'What a command leaves running ends with its call. To keep it, use "background": true.';
const LOOKS_FOR_PROCESSES = /(?:^|[\s;&|(])(?:p?kill|killall|pgrep|ps|jobs|fuser|lsof)(?:$|[\s;&|)])/;
const NO_SHARED_NETWORK = "On this machine, other calls cannot reach its ports. The user can run `tsmanus doctor`.";

export function bashTool(workspaceOf: WorkspaceOf, machine: Machine, sandboxLimits?: SandboxLimits): Tool {
  const limits = limitsOf(sandboxLimits);
  const rules = codeRules(machine, workspaceOf);

  async function prepare(input: BashInput, ctx: ToolContext, run: RunSandbox): Promise<[Job, CodeSetting]> {
    const { command, background, hosts, timeout = background ? START_SECONDS : DEFAULT_SECONDS } = input;
    const workspace = await workspaceOf(ctx);
    const { bash, ...toolchain } = await machine.forShell({ tenant: ctx.tenant, root: workspace.root });
    const { sandbox, env } = await run.enter(await machine.findSandbox(), hosts);
    const job: Job = {
      program: bash,
      args: ["--norc", "-c", background ? BACKGROUND_LAUNCHER : LAUNCHER, "bash"],
      cwd: workspace.root,
      env: { ...codeEnvironment(toolchain, sandbox !== false), ...env },
      stdin: command,
      timeoutMs: timeout * 1000,
      signal: ctx.signal,
    };
    return [job, { sandbox, workspace, needs: toolchain.needs, limits, gitCopies: machine.gitCopies(workspace.root) }];
  }

  async function act(input: BashInput, ctx: ToolContext, run: RunSandbox): Promise<CodeResult> {
    const { background } = run;
    if (input.stop) return background.stop(input.stop);
    if (input.output)
      return background.read(input.output, { timeoutMs: (input.timeout ?? 0) * 1000, signal: ctx.signal });
    if (!input.background) return runToEnd(...(await prepare(input, ctx, run)), background.running);
    if (!ctx.scope) return ctx.refuse("A background process needs a run to end with.");
    const number = background.nextNumber();
    const [job, setting] = await prepare(input, ctx, run);
    const result = await background.start(number, job, setting, () => run.ports());
    const isAlone = setting.sandbox !== false && setting.sandbox === (await machine.findSandbox());
    return isAlone ? { ...result, notes: [...result.notes, NO_SHARED_NETWORK] } : result;
  }

  return defineTool({
    name: "bash",
    description: DESCRIPTION,
    input: bashInput(machine.hosts),
    ...rules,
    // Reading or stopping runs no code, and a wait for approval would end the process.
    approval: (input, ctx) => !startsNoCode(input) && rules.approval(input, ctx),
    execute: (input, ctx) =>
      refusingBadInput(ctx, () =>
        resultOfCode(ctx, {
          language: "bash",
          seconds: input.timeout ?? DEFAULT_SECONDS,
          ifSilent: "The command ran and printed nothing.",
          async run() {
            const run = await RunSandbox.of(ctx, machine.hosts);
            return run.withRemarks(await act(input, ctx, run));
          },
        }),
      ),
  });
}

/** `running` are the numbers of the run's background processes. */
async function runToEnd(job: Job, setting: CodeSetting, running: readonly number[]): Promise<CodeResult> {
  const command = job.stdin ?? "";
  const outcome = readExitCode(
    command,
    await runCode(setting, async (setup) => {
      job.signal?.throwIfAborted();
      return (await CodeProcess.startWithInput(job, setup)).supervise(job, setup);
    }),
  );
  const missing = outcome.code === 0 ? undefined : missingPathIn(outcome.output);
  const isBlind = setting.sandbox && running.length > 0 && LOOKS_FOR_PROCESSES.test(command);
  const notes = [
    missing && (await fileHint(setting.workspace, missing, outcome.files)),
    ...outcome.notes,
    LEAVES_A_PROCESS.test(command) && ENDS_WITH_CALL,
    isBlind && `A command cannot see or kill background processes. Call bash with "stop": ${running.join(" or ")}.`,
  ];
  return { ...outcome, notes: notes.filter((note): note is string => !!note) };
}
