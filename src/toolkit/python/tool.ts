import { z } from "zod";
import { defineTool } from "../../core/define-tool.js";
import type { ImagePart } from "../../core/messages.js";
import type { Tool, ToolContext } from "../../core/tool.js";
import { scaledImage } from "../images.js";
import { codeRules, DEFAULT_SECONDS, resultOfCode, timeoutInput } from "../process/code-tool.js";
import { limitsOf, type SandboxLimits } from "../process/limits.js";
import { columnHints, fileHint } from "../process/name-hints.js";
import { type CodeOutcome, hasFailed } from "../process/run-code.js";
import { RunSandbox } from "../process/run-sandbox.js";
import type { WorkspaceOf } from "../workspace/workspace.js";
import { Kernel } from "./kernel/kernel.js";
import type { Machine } from "./machine.js";
import { type PythonCall, runPython } from "./run-python.js";

const NAME = "python_execute";

const DESCRIPTION =
  "Run Python 3 code in the workspace, and get what it prints. Use print() for every value that you need to see. " +
  "Variables and imports stay from call to call, until you answer or wait for the user.";

const WAS_RESTARTED = "Python was restarted before this code: earlier variables and imports are gone. Files stay.";
const HAS_ENDED = "Python has stopped: its variables and imports are gone.";
const ONLY_SHOWN = "show() saves no file; savefig() does.";

export function pythonTool(workspaceOf: WorkspaceOf, machine: Machine, sandboxLimits?: SandboxLimits): Tool {
  const limits = limitsOf(sandboxLimits);
  return defineTool({
    name: NAME,
    description: DESCRIPTION,
    input: z.object({ code: z.string().min(1), timeout: timeoutInput, ...machine.hosts.input }),
    ...codeRules(machine, workspaceOf),
    execute: ({ code, hosts, timeout = DEFAULT_SECONDS }, ctx) =>
      resultOfCode(ctx, {
        language: "Python",
        seconds: timeout,
        ifSilent: "The code ran and printed nothing. Use print() to see a value.",
        async run() {
          const workspace = await workspaceOf(ctx);
          const run = await RunSandbox.of(ctx, machine.hosts);
          const outcome = await runAndExplain(ctx, {
            interpreter: await machine.interpreter({ tenant: ctx.tenant, root: workspace.root }),
            ...(await run.enter(await machine.findSandbox(), hosts)),
            workspace,
            gitCopies: machine.gitCopies(workspace.root),
            kernel: ctx.scope?.hold(machine, () => new Kernel()),
            limits,
            code,
            timeoutMs: timeout * 1000,
            signal: ctx.signal,
          });
          return run.withRemarks(outcome);
        },
      }),
  });
}

async function runAndExplain(ctx: ToolContext, call: PythonCall): Promise<CodeOutcome & { images: ImagePart[] }> {
  const { reply, isFresh, ...outcome } = await runPython(call);
  const hasEnded = call.kernel?.isAlive === false;
  const figures = hasFailed(outcome) ? [] : (reply?.figures ?? []);
  const images: ImagePart[] = [];
  for (const figure of figures) {
    const image = await scaledImage(Buffer.from(figure, "base64"), ctx.signal).catch(() => undefined);
    if (image) images.push(image);
  }
  const notes = [
    isFresh && !hasEnded && ctx.scope?.hasExecuted(NAME) && WAS_RESTARTED,
    reply?.file && (await fileHint(call.workspace, reply.file, outcome.files)),
    ...columnHints(reply?.columns ?? [], reply?.tables ?? []),
    ...outcome.notes,
    images.length < figures.length && "A figure could not be shown.",
    figures.length > 0 && !call.code.includes("savefig") && ONLY_SHOWN,
  ];
  return {
    ...outcome,
    images,
    consequence: hasEnded ? HAS_ENDED : undefined,
    notes: notes.filter((note): note is string => !!note),
  };
}
