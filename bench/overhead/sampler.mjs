// Takes samples: each is one contender on one workload, in a fresh process, against the mock model.
import { execFile, fork } from "node:child_process";
import { once } from "node:events";
import { globSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";

const here = import.meta.dirname;

/** Workers get this environment only: no keys, no proxies, no telemetry. */
const ENV = {
  NODE_ENV: "production",
  DO_NOT_TRACK: "1",
  OTEL_SDK_DISABLED: "true",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  LANGSMITH_TRACING: "false",
  LANGCHAIN_TRACING_V2: "false",
  MASTRA_TELEMETRY_DISABLED: "1",
  MASTRA_OFFLINE: "1",
  MASTRA_AUTO_REFRESH_PROVIDERS: "false",
};

export const DRIVERS = new Map(
  globSync("drivers/*/*.mjs", { cwd: here }).map((file) => [basename(file, ".mjs"), join(here, file)]),
);

export async function openSampler(limitS) {
  const mock = fork(join(here, "mock.mjs"));
  const [port] = await once(mock, "message");
  return {
    close: () => mock.disconnect(),
    /** Resolves to the worker's figures, or to `{ error }`. With `profile`, the worker writes a CPU profile there. */
    async sample(contender, spec, profile) {
      // Not the system's temporary folder: that is often in memory, where a flush costs nothing.
      const scratch = mkdtempSync(join(here, "scratch-"));
      const dataDir = join(scratch, "data");
      const job = { driver: pathToFileURL(DRIVERS.get(contender)).href, port, dataDir, limitS, profile, spec };
      mkdirSync(dataDir);
      const args = ["--expose-gc", "--no-warnings", join(here, "worker.mjs"), JSON.stringify(job)];
      const options = { env: ENV, timeout: (limitS + 20) * 1000, killSignal: "SIGKILL", maxBuffer: 1 << 26 };
      const started = performance.now();
      try {
        const { stdout, stderr } = await promisify(execFile)(process.execPath, args, options);
        process.stderr.write(stderr.slice(0, 1500));
        return { ...JSON.parse(stdout.trim().split("\n").at(-1)), processMs: performance.now() - started };
      } catch (error) {
        process.stderr.write(error.stderr?.slice(0, 1500) ?? "");
        return { error: error.killed ? `killed after ${limitS + 20} s` : `crashed (${error.signal ?? error.code})` };
      } finally {
        rmSync(scratch, { recursive: true });
      }
    },
  };
}
