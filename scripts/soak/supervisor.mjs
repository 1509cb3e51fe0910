import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

const PROCESSES = 3;
const RUNS_PER_PROCESS = 3;
/** A kill comes this long at most after the chosen entry, so that it can fall anywhere, in a transaction too. */
const LONGEST_DELAY_MS = 8;
/** For a worker whose jobs all wait for something else. */
const IDLE_MS = 1_000;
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
 * Keeps workers busy on one store and kills each just after it has stored a random number of entries. So the work
 * between two kills does not depend on the machine's load. A first worker and a last one finish their work. Resolves to the ids of the runs that workers reported for each job.
 */
export async function supervise({ dir, kills, minutes = Infinity, seed, mostEntries, onKill }) {
  const random = randomFrom(seed);
  const runIds = [];
  const newJob = () => runIds.push(new Set()) - 1;
  let begun = 0;

  /** `jobs` are those that the previous worker left. Without `entries` the worker does them, and then the command `last`. */
  async function live(jobs, { entries, last }) {
    // Without the environment, which can make Node load certificates or other code at each start.
    const worker = fork(join(dir, "launcher.cjs"), [String(entries)], { cwd: dir, env: {} });
    const kill = () => worker.kill("SIGKILL");
    const send = (message) => worker.send(message, () => {});
    const topUp = () => {
      while (entries !== undefined && jobs.size < RUNS_PER_PROCESS) {
        const job = newJob();
        jobs.add(job);
        send(job);
      }
    };
    const deadline = setTimeout(kill, FINISHING_MS);
    let timer;
    worker.on("message", (message) => {
      if (message === "done") return kill();
      if (message === "stored") return void setTimeout(kill, random() * LONGEST_DELAY_MS);
      if (message === "ready") {
        for (const each of ["recover", ...jobs]) send(each);
      } else {
        runIds[message.job].add(message.runId);
        if (message.isOver) jobs.delete(message.job);
        if (entries !== undefined) timer ??= setTimeout(kill, IDLE_MS);
      }
      topUp();
      if (jobs.size === 0) send(last);
    });
    const [code, signal] = await once(worker, "close");
    clearTimeout(deadline);
    clearTimeout(timer);
    if (signal !== "SIGKILL") throw new Error(`A worker ended by itself, with ${signal ?? `exit code ${code}`}.`);
  }

  async function keepKilling() {
    const jobs = new Set();
    while (begun < kills && performance.now() - begunAt < minutes * 60_000) {
      const number = ++begun;
      await live(jobs, { entries: Math.ceil(random() * mostEntries) });
      onKill(number);
    }
    return [...jobs];
  }

  await live(new Set(Array.from({ length: 8 }, newJob)), { last: "setUp" });
  const begunAt = performance.now();
  const left = await Promise.all(Array.from({ length: PROCESSES }, keepKilling));
  const killsAMinute = Math.round((begun * 60_000) / (performance.now() - begunAt));
  await live(new Set(left.flat()), { last: "drain" });
  return { runIds, killed: begun, killsAMinute };
}
