// node bench/fleet/run.mjs STORE QUEUE [STORE QUEUE ...]. Give empty stores: the runs stay in them.
import { fork } from "node:child_process";
import { once } from "node:events";
import { join, STEPS } from "./worker.mjs";

const RUNS = Number(process.env.RUNS ?? 600);
const IN_FLIGHT = 200;
const REPEATS = 3;

const median = (list) => list.toSorted((a, b) => a - b)[Math.floor(list.length / 2)];

async function startWorker(urls) {
  const child = fork(new URL("worker.mjs", import.meta.url), urls);
  await once(child, "message");
  return child;
}

async function cpuMsOf(workers) {
  const usages = await Promise.all(workers.map((child) => child.send("cpu") && once(child, "message")));
  return usages.reduce((sum, [{ user, system }]) => sum + (user + system) / 1000, 0);
}

async function load(server, workers) {
  let left = RUNS;
  const [begunAt, cpuMs] = [performance.now(), await cpuMsOf(workers)];
  const client = async () => {
    while (left-- > 0) {
      const { status, error } = await server.run("reader", "go");
      if (status !== "completed") throw new Error(`A run is ${status}: ${error?.message}`);
    }
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, client));
  const steps = RUNS * STEPS;
  return { rate: steps / ((performance.now() - begunAt) / 1000), cpuMs: ((await cpuMsOf(workers)) - cpuMs) / steps };
}

/** The first round warms up. */
async function throughput(server, workers) {
  const rounds = [];
  for (let round = 0; round <= REPEATS; round++) rounds.push(await load(server, workers));
  const of = (name) => median(rounds.slice(1).map((round) => round[name]));
  return { rate: Math.round(of("rate")), cpuMs: of("cpuMs").toFixed(2) };
}

async function firstDeltaMs(server) {
  const times = [];
  for (let round = 0; round < 21; round++) {
    const begunAt = performance.now();
    const run = await server.start("reader", "go");
    for await (const { type } of run.events()) if (type === "text.delta") break;
    times.push(performance.now() - begunAt);
    await run.result();
  }
  return Math.round(median(times));
}

/** A frozen process, unlike a killed one on this host, is known to be gone only when its lease ends. */
async function takeoverSeconds(server, workers) {
  const run = await server.start("reader", "hang");
  let frozenAt;
  for await (const { type, owner } of run.events()) {
    if (type !== "run.resumed") continue;
    if (frozenAt) break;
    frozenAt = performance.now();
    workers.find(({ pid }) => owner.includes(`:${pid}:`)).kill("SIGSTOP");
  }
  await run.cancel();
  return ((performance.now() - frozenAt) / 1000).toFixed(1);
}

const kindOf = (url) => /^(\w+):\/\//.exec(url)?.[1] ?? "sqlite";
console.log(
  "| Store | Queue | Steps a second, 1 worker | 2 workers | A worker's CPU a step | First delta | Takeover |",
);
console.log("|---|---|---|---|---|---|---|");
for (const rest = process.argv.slice(2); rest.length > 1; ) {
  const urls = rest.splice(0, 2);
  const server = await join(...urls);
  const workers = [await startWorker(urls)];
  try {
    const one = await throughput(server, workers);
    workers.push(await startWorker(urls));
    const two = await throughput(server, workers);
    const times = [
      `${one.cpuMs} ms`,
      `${await firstDeltaMs(server)} ms`,
      `${await takeoverSeconds(server, workers)} s`,
    ];
    console.log(`| ${[...urls.map(kindOf), one.rate, two.rate, ...times].join(" | ")} |`);
  } finally {
    for (const child of workers) child.kill("SIGKILL");
    await server.close();
  }
}
