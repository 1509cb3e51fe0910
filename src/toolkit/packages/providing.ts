import { messageOf } from "../../core/errors.js";
import type { Tool } from "../../core/tool.js";
import type { Machine } from "../python/machine.js";
import type { WorkspaceOf } from "../workspace/workspace.js";
import { INSTALL_LIMIT_MS } from "./cache.js";
import { SURVEY_LIMIT_MS } from "./fonts.js";
import { STARTER_SET } from "./starter-set.js";
import { INSTALL_PACKAGES } from "./tool.js";
import { missingModule, wantedBy } from "./wanted.js";

const INSTALL_COMMAND = /\b(?:pip[\d.]*|npm|conda)["', ]+(?:install|i)\b/;
const NO_PACKAGES = "Packages cannot be installed here. Use what is there, or tell the user.";

/** Where a module's own name would install another package, or none. */
const PROJECTS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    bs4: "beautifulsoup4",
    cv2: "opencv-python-headless",
    docx: "python-docx",
    fitz: "pymupdf",
    PIL: "pillow",
    pptx: "python-pptx",
    yaml: "pyyaml",
  }),
);

/**
 * For a tool that runs the `code` or `command` of its input. What the code needs of the starter set is installed before
 * the code's own time starts. If the code then misses a module, its result says what to do.
 */
export function providingPackages(tool: Tool, workspaceOf: WorkspaceOf, machine: Machine): Tool {
  const howToInstall = (project: string = "a package"): string =>
    machine.mayInstall ? `${INSTALL_PACKAGES} can install ${project}.` : NO_PACKAGES;
  async function advise(output: string, signal: AbortSignal): Promise<string | undefined> {
    const module = missingModule(output);
    if (!module || signal.aborted) return undefined;
    const isStarter = machine.mayInstall && STARTER_SET.some((member) => member.module === module);
    return isStarter ? provideLate(machine, module, signal) : howToInstall(PROJECTS.get(module));
  }
  const { timeoutMs } = tool;
  const allowanceMs = SURVEY_LIMIT_MS + (machine.mayInstall ? 2 * INSTALL_LIMIT_MS : 0);
  return {
    ...tool,
    timeoutMs: (input) => (typeof timeoutMs === "function" ? timeoutMs(input) : (timeoutMs ?? 0)) + allowanceMs,
    async execute(input, ctx): Promise<unknown> {
      const { code, command } = input as { code?: string; command?: string };
      const source = code ?? command ?? "";
      await machine.provide(await wantedBy(source, await workspaceOf(ctx)), ctx.signal);
      let result: unknown;
      try {
        result = await tool.execute(input, ctx);
      } catch (error) {
        // Where the model may ask for hosts, its own installer can work.
        const isTried =
          INSTALL_COMMAND.test(source) &&
          (machine.mayInstall || !machine.hosts.mayAsk) &&
          (await machine.findSandbox());
        const remark = (await advise(messageOf(error), ctx.signal)) ?? (isTried && howToInstall());
        if (remark && error instanceof Error) error.message += `\n[${remark}]`;
        throw error;
      }
      const remark = typeof result === "string" && (await advise(result, ctx.signal));
      return remark ? `${(result as string).trimEnd()}\n[${remark}]` : result;
    },
  };
}

/** The code is not run again unasked, since it may have had effects. */
async function provideLate(machine: Machine, module: string, signal: AbortSignal): Promise<string | undefined> {
  if (await machine.has(module)) return undefined;
  const problem = await machine.provide(new Set([module]), signal);
  if (problem) return `${module} could not be installed. ${problem} Use the standard library, or tell the user.`;
  return `${module} is installed now. Run the code again.`;
}
