import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { dependencyBase, findPackage, notInBundle } from "../../packaging/location.js";

const MAX_HEAP_MB = 1024;
/** With `keepNames`, esbuild wraps each named function in a call of a helper, which the copy of a source text also needs. */
const NAME_HELPER = /([\w$]+)\(\(\) ?=>/.exec(String(() => ({ named: () => 0 })))?.[1];

/**
 * Code that runs elsewhere. It is sent as its source text, so it may use nothing from outside itself but globals,
 * and loads packages with `load`. Those are the dependencies of the installed package, also when this code is in a bundle.
 */
export type Portable<Question, Answer> = (question: Question, load: NodeJS.Require) => Answer | Promise<Answer>;

/** An expression that calls `work` on the value of the expression `question`. */
export function callOf(work: Portable<never, unknown>, question: string): string {
  const folder = findPackage();
  const loadAny = `require("node:module").createRequire(${JSON.stringify(dependencyBase())})`;
  // A bundle that is deployed without the package has only Node's modules and the SQLite driver.
  const loadExternal = `(name) => {
    if (/^(node:|better-sqlite3$)/.test(name)) return ${loadAny}(name);
    throw new Error(${JSON.stringify(notInBundle("This tool"))});
  }`;
  const load = folder === undefined ? loadExternal : loadAny;
  return `((${NAME_HELPER ?? ""}) => ${work})((named) => named)(${question}, ${load})`;
}

/**
 * Gives `use` a function that runs `work` in a thread, one question at a time. Unlike code in this thread, it can be
 * stopped in the middle of a loop or of a regular expression. It is, when `signal` aborts or `use` ends.
 */
export async function inThread<Question, Answer, Result>(
  work: Portable<Question, Answer>,
  signal: AbortSignal,
  use: (ask: (question: Question) => Promise<Answer>) => Promise<Result>,
): Promise<Result> {
  const source = `const { parentPort } = require("node:worker_threads");
parentPort.on("message", async (question) => parentPort.postMessage(await ${callOf(work, "question")}));`;
  const resourceLimits = { maxOldGenerationSizeMb: MAX_HEAP_MB };
  const worker = new Worker(source, { eval: true, env: {}, execArgv: [], stdout: true, stderr: true, resourceLimits });
  // What a library logs there must not reach the host's output.
  worker.stdout.resume();
  worker.stderr.resume();
  // A failure reaches `ask`. One that comes after the last answer must not end the process.
  worker.on("error", () => undefined);
  try {
    return await use(async (question) => {
      worker.postMessage(question);
      const [answer] = await once(worker, "message", { signal });
      return answer as Answer;
    });
  } finally {
    await worker.terminate();
  }
}
