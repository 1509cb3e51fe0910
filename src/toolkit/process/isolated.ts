import { spawn } from "node:child_process";
import { once } from "node:events";
import { TSManusError } from "../../core/errors.js";
import { withDeadline } from "../deadline.js";
import { inherit } from "./run-process.js";
import { callOf, type Portable } from "./thread.js";

const MAX_MEMORY_MB = 1024;
const MAX_PROCESSES = 4;
/** With the wait for a free place. It lies below the default limit of a tool call. */
const TIMEOUT_MS = 25_000;

type Reply<Answer> = { readonly answer: Answer } | { readonly problem: string };

/** A thread of the process ends it, since the parser may never yield. A new parent means that the host has died. */
const WATCH = `const { ppid } = process;
setInterval(() => {
  if (process.memoryUsage.rss() > ${MAX_MEMORY_MB} * 2 ** 20 || process.ppid !== ppid) process.kill(process.pid, "SIGKILL");
}, 20);`;

const running = new Set<Promise<unknown>>();

/**
 * Runs a parser of untrusted bytes in a process of its own. Unlike a thread, that bounds buffers and native memory
 * too, and the host survives a crash of native code. Whatever stops the parser is `invalid_input`, with a phrase
 * that completes "... cannot be read: ".
 */
export function isolated<Question, Answer>(
  work: Portable<Question, Answer>,
  question: Question,
  signal: AbortSignal = new AbortController().signal,
): Promise<Answer> {
  const message = `reading it took longer than the limit of ${TIMEOUT_MS / 1000} s`;
  return withDeadline({ ms: TIMEOUT_MS, message, signal }, async (limited) => {
    const aborted = once(limited, "abort");
    while (running.size >= MAX_PROCESSES && !limited.aborted) await Promise.race([...running, aborted]);
    limited.throwIfAborted();
    const answer = inProcess(work, question, limited);
    const ended: Promise<unknown> = answer.catch(() => undefined).then(() => running.delete(ended));
    running.add(ended);
    return answer;
  });
}

async function inProcess<Question, Answer>(
  work: Portable<Question, Answer>,
  question: Question,
  signal: AbortSignal,
): Promise<Answer> {
  const script = `new (require("node:worker_threads").Worker)(${JSON.stringify(WATCH)}, { eval: true }).unref();
process.on("message", async (question) => {
  try {
    process.send({ answer: await ${callOf(work, "question")} });
  } catch (error) {
    process.send({ problem: String(error?.message ?? error).split("\\n")[0].slice(0, 200) });
  }
});`;
  const child = spawn(process.execPath, ["-e", script], {
    env: { ...inherit(["SYSTEMROOT", "LD_LIBRARY_PATH"]), TZ: "UTC" },
    stdio: ["ignore", "ignore", "ignore", "ipc"],
    serialization: "advanced",
    windowsHide: true,
    killSignal: "SIGKILL",
    signal,
  });
  try {
    const reply = await new Promise<Reply<Answer>>((resolve, reject) => {
      const memory = `reading it needs more than the limit of ${MAX_MEMORY_MB} MiB of memory`;
      child.on("error", reject).on("message", (message) => resolve(message as Reply<Answer>));
      child.on("exit", (_code, cause) => resolve({ problem: cause === "SIGKILL" ? memory : "its reader crashed" }));
      child.send(question as object, () => undefined);
    });
    if ("problem" in reply) throw new TSManusError("invalid_input", reply.problem.replace(/\.$/, ""));
    return reply.answer;
  } finally {
    child.kill("SIGKILL");
  }
}
