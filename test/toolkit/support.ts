import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { generalAgent } from "../../src/manus.js";
import { CodeFailure } from "../../src/toolkit/process/code-tool.js";
import { scratchDir } from "../support/environment.js";

export class Refusal extends Error {}

const model = { name: "unused", generate: () => Promise.reject(new Error("not called")) } as any;

export function put(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

/** Makes `folder` the current directory for the rest of the test. */
export function enter(folder) {
  const previous = process.cwd();
  process.chdir(folder);
  onTestFinished(() => process.chdir(previous));
}

/** Calls a tool without a runtime. */
export async function use(tool, input, signal = new AbortController().signal) {
  return tool.execute(tool.input.parse(input), {
    signal,
    refuse(reason) {
      throw new Refusal(reason);
    },
    endRun: (ending) => ({ ending }),
    ask: (question) => ({ question }),
  });
}

/** The general agent's tools on a new workspace, called without a runtime. `outside` is the folder around it. */
export function toolkit(options: any = {}) {
  const outside = scratchDir();
  const root = options.workspace ?? join(outside, "workspace");
  mkdirSync(root, { recursive: true });
  const settings = { model, workspace: root, undoDir: join(outside, "undo"), ...options };
  const agent = generalAgent(settings);
  const tool = (name): any => agent.tools!.find((candidate) => candidate.name === name);
  const call = (name, input, signal?) => use(tool(name), input, signal);
  return {
    root,
    outside,
    settings,
    tool,
    call,
    editor: (command, path, rest = {}) => call("str_replace_editor", { command, path, ...rest }),
    python: (code, rest = {}) =>
      call("python_execute", { code, ...rest }).catch((error) =>
        error instanceof CodeFailure ? error.message : Promise.reject(error),
      ),
    write: (name, content) => put(join(root, name), content),
    read: (name) => readFileSync(join(root, name), "utf8"),
    bytes: (name) => readFileSync(join(root, name)),
  };
}

/** The reason of a deliberate refusal. Any other ending fails the test. */
export async function refusal(call) {
  const ending = await call.then(
    (result) => new Error(`not refused: ${JSON.stringify(result)}`),
    (error) => error,
  );
  if (ending instanceof Refusal) return ending.message;
  throw ending;
}
