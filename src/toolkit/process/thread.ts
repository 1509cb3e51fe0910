import { once } from "node:events";
import { Worker } from "node:worker_threads";

const MAX_HEAP_MB = 1024;

/**
 * Code that runs elsewhere. It is sent as its source text, so it may use nothing from outside itself but globals,
 * and loads packages with `load`.
 */
export type Portable<Question, Answer> = (question: Question, load: NodeJS.Require) => Answer | Promise<Answer>;

/** An expression that calls `work` on the value of the expression `question`. */
export function callOf(work: Portable<never, unknown>, question: string): string {
  return `(${work})(${question}, require("node:module").createRequire(${JSON.stringify(import.meta.url)}))`;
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
