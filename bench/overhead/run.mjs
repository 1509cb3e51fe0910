// node run.mjs [workload] [contender...] [--repeat=3] [--limit=60] [--profile] [--node=PATH]
// Contenders take turns, so that a change in the machine's load meets them all. Ratios are to the last one named.
import { execFile, execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { globSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs, promisify } from "node:util";

const n = (x, digits = 0) =>
  x.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const warmup = { steps: 10, runs: 50 };
const warmStream = { steps: 0, deltas: 2000, runs: 5 };
const perTurn = (r) => r.cpuUs / r.turns;
const rss = (r) => n(r.peakRss / 1e6);
const disk = (r) => (r.disk ? n(r.disk / r.runs / 1e3) : "-");
// The same 500 steps either way: a lone 50-step run is too short to outweigh JIT noise.
const long = (steps) => ({
  title: `${500 / steps} x ${steps} steps`,
  spec: { steps, runs: 500 / steps, warmup },
  score: ["CPU µs/turn", perTurn],
  columns: { runs: (r) => r.runs, "peak RSS MB": rss, "disk kB/run": disk },
});

const WORKLOADS = {
  w1: {
    title: "200 sequential runs x 10 steps",
    spec: { steps: 10, runs: 200, warmup },
    score: ["CPU µs/turn", perTurn],
    columns: { runs: (r) => r.runs, "peak RSS MB": rss, "disk kB/run": disk },
  },
  "w2-50": long(50),
  "w2-500": long(500),
  w3: {
    title: "1000 concurrent runs x 5 steps, 200 ms model delay (ideal wall 1.2 s)",
    spec: { steps: 5, runs: 1000, concurrent: true, delayMs: 200, warmup: { steps: 5, runs: 10 } },
    score: ["CPU ms", (r) => r.cpuUs / 1000],
    columns: {
      "wall s": (r) => n(r.wallS, 1),
      "peak RSS MB": rss,
      "RSS kB/run": (r) => n((r.peakRss - r.baseRss) / r.runs / 1e3),
      "peak heap MB": (r) => n(r.peakHeap / 1e6),
    },
  },
  "w4-burst": {
    title: "one answer of 20,000 deltas, sent in one burst",
    spec: { steps: 0, deltas: 20_000, warmup: warmStream },
    score: ["CPU µs/delta", (r) => r.cpuUs / 20_000],
    columns: { "peak RSS MB": rss },
  },
  "w4-paced": {
    title: "one answer of 2,000 deltas, 1 ms apart",
    spec: { steps: 0, deltas: 2000, gapMs: 1, warmup: warmStream },
    score: ["CPU µs/delta", (r) => r.cpuUs / 2000],
    columns: {},
  },
  w5: {
    title: "cold start: spawn, import, one 1-step run, exit",
    spec: { steps: 1 },
    score: ["wall ms", (r) => r.processMs],
    columns: { "peak RSS MB": rss },
  },
};

// Workers get this environment only: no keys, no proxies, no telemetry.
const ENV = {
  NODE_ENV: "production",
  DO_NOT_TRACK: "1",
  OTEL_SDK_DISABLED: "true",
};

const here = import.meta.dirname;
const drivers = new Map(globSync("drivers/*/*.mjs", { cwd: here }).map((f) => [basename(f, ".mjs"), join(here, f)]));
const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    repeat: { type: "string", default: "3" },
    limit: { type: "string", default: "60" },
    profile: { type: "boolean" },
    node: { type: "string", default: process.execPath },
  },
});
const [wanted = "all", ...named] = positionals;
const workloads = Object.keys(WORKLOADS).filter((w) => wanted === "all" || w === wanted || w.startsWith(`${wanted}-`));
const contenders = named.length ? named : [...drivers.keys()].sort();
if (!workloads.length || contenders.some((c) => !drivers.has(c))) {
  console.error(`workloads: all ${Object.keys(WORKLOADS).join(" ")}\ncontenders: ${[...drivers.keys()].join(" ")}`);
  process.exit(2);
}

async function measure(workload, contender, port) {
  const scratch = mkdtempSync(join(tmpdir(), "agent-bench-"));
  const job = {
    driver: pathToFileURL(drivers.get(contender)).href,
    port,
    dataDir: join(scratch, "data"),
    limitS: Number(options.limit),
    profile: options.profile && `${workload}-${contender}.cpuprofile`,
    spec: WORKLOADS[workload].spec,
  };
  mkdirSync(job.dataDir);
  const args = ["--expose-gc", "--no-warnings", join(here, "worker.mjs"), JSON.stringify(job)];
  const started = performance.now();
  try {
    const { stdout, stderr } = await promisify(execFile)(options.node, args, {
      env: ENV,
      timeout: (job.limitS + 20) * 1000,
      killSignal: "SIGKILL",
      maxBuffer: 1 << 26,
    });
    process.stderr.write(stderr.slice(0, 1500));
    return { ...JSON.parse(stdout.trim().split("\n").at(-1)), processMs: performance.now() - started };
  } catch (error) {
    process.stderr.write(error.stderr?.slice(0, 1500) ?? "");
    return { error: error.killed ? `killed after ${job.limitS + 20} s` : `crashed (${error.signal ?? error.code})` };
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

const version = execFileSync(options.node, ["--version"], { encoding: "utf8" }).trim();
const mock = fork(join(here, "mock.mjs"));
const [port] = await once(mock, "message");
const row = (cells) => console.log(`| ${cells.join(" | ")} |`);
for (const workload of workloads) {
  const {
    title,
    score: [label, score],
    columns,
  } = WORKLOADS[workload];
  const header = ["contender", label, "ratio", "min-max (n)", ...Object.keys(columns)];
  console.log(`\n### ${workload}: ${title} (Node ${version})\n`);
  row(header);
  row(header.map(() => "---"));
  const samples = new Map(contenders.map((contender) => [contender, []]));
  for (let round = 0; round < Number(options.repeat); round++) {
    for (const [contender, results] of samples)
      if (!results.at(-1)?.error) results.push(await measure(workload, contender, port));
  }
  const medianOf = (results) => results.toSorted((a, b) => score(a) - score(b))[(results.length - 1) >> 1];
  const reference = samples.get(contenders.at(-1));
  for (const [contender, results] of samples) {
    if (results.at(-1).error) {
      row([contender, `FAILED: ${results.at(-1).error}`]);
      process.exitCode = 1;
      continue;
    }
    results.sort((a, b) => score(a) - score(b));
    const median = medianOf(results);
    const ratio = reference.at(-1).error ? "-" : n(score(median) / score(medianOf(reference)), 2);
    const show = (r) => n(score(r), score(r) < 100 ? 1 : 0);
    const range = `${show(results[0])}-${show(results.at(-1))} (${results.length})`;
    row([contender, show(median), ratio, range, ...Object.values(columns).map((column) => column(median))]);
  }
}
mock.disconnect();
