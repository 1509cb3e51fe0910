import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

const PROCESSES = 2;
const RUNS_PER_PROCESS = 4;
const FINISHING_MS = 60_000;

/** Park and Miller's generator. */
function randomFrom(seed) {
  let state = (seed % 2_147_483_646) + 1;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/**
 * Keeps workers busy on one store and kills each at a random moment after it has taken up its first run. Then
 * lets a last one finish. Resolves to the ids of the runs that workers reported for each job.
 */
export async function supervise({ dir, baseURL, kills, seed, longestLifeMs, onKill }) {
  const random = randomFrom(seed);
  const runIds = [];
  let begun = 0;

  /** `jobs` are those that the previous worker left. Without `lifeMs` the worker lives until they are done. */
  async function live(jobs, lifeMs) {
    const worker = fork(join(dir, "worker.mjs"), [baseURL], { cwd: dir });
    const kill = () => worker.kill("SIGKILL");
    const send = (message) => worker.send(message, () => {});
    const topUp = () => {
      while (lifeMs !== undefined && jobs.size < RUNS_PER_PROCESS) {
        const job = runIds.push(new Set()) - 1;
        jobs.add(job);
        send(job);
      }
    };
    const deadline = setTimeout(kill, FINISHING_MS);
    let timer;
    worker.on("message", (message) => {
      if (message === "ready") {
        for (const each of ["recover", ...jobs]) send(each);
      } else {
        runIds[message.job].add(message.runId);
        if (message.isOver) jobs.delete(message.job);
        if (lifeMs !== undefined) timer ??= setTimeout(kill, lifeMs);
      }
      topUp();
      if (jobs.size === 0) kill();
    });
    const [code, signal] = await once(worker, "close");
    clearTimeout(deadline);
    clearTimeout(timer);
    if (signal !== "SIGKILL") throw new Error(`A worker ended by itself, with ${signal ?? `exit code ${code}`}.`);
  }

  async function keepKilling() {
    const jobs = new Set();
    while (begun < kills) {
      const number = ++begun;
      await live(jobs, random() * longestLifeMs);
      onKill(number);
    }
    return [...jobs];
  }

  const left = await Promise.all(Array.from({ length: PROCESSES }, keepKilling));
  await live(new Set(left.flat()));
  return runIds;
}
