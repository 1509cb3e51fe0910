import { basename, dirname, relative, resolve, sep } from "node:path";
import { type Recording, textOfRecording } from "../../testing/replay/recording.js";
import type { ReplayReport } from "../../testing/replay/replay.js";
import { wrongCall } from "../exit.js";
import type { Flags } from "../flags.js";
import { createFiles, refuseExisting } from "./files.js";

const ENDING = /(\.test)?\.mjs$/;

function recordingPath(testPath: string): string {
  return testPath.replace(ENDING, ".recording.jsonl");
}

export function checkTestPath(path: string): void {
  if (!ENDING.test(path)) throw wrongCall("--test must name a .mjs file, such as test/refund.test.mjs.");
  refuseExisting([path, recordingPath(path)]);
}

function portable(from: string, path: string): string {
  return relative(from, resolve(path)).replaceAll(sep, "/") || ".";
}

/** The test calls the command, since only that knows the config file, the general agent and the MCP servers. */
export function writeRegressionTest(path: string, flags: Flags, recording: Recording, report: ReplayReport): string[] {
  const here = (file: string): string => portable(".", file);
  const args = [
    ...["replay", `./${here(recordingPath(path))}`, "--json"],
    ...(flags.config ? ["--config", here(flags.config)] : []),
    ...(flags.mcp ?? []).flatMap((file) => ["--mcp", here(file)]),
    ...(flags.browser || flags.showBrowser ? ["--browser"] : []),
    ...(flags.middleware ? ["--middleware"] : []),
  ];
  const title = `${basename(path).replace(ENDING, "")} replays as expected`;
  const test = `import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

// Where the code is meant to depart from the recorded run, as after a fix.
const expected = ${JSON.stringify(report.differences, null, 2)};

test(${JSON.stringify(title)}, () => {
  const command = resolve(createRequire(import.meta.url).resolve("tsmanus/package.json"), "../dist/bin.js");
  const cwd = resolve(dirname(fileURLToPath(import.meta.url)), ${JSON.stringify(portable(dirname(path), "."))});
  const args = [${args.map((each) => JSON.stringify(each)).join(", ")}];
  const { stdout, stderr } = spawnSync(process.execPath, [command, ...args], { cwd, encoding: "utf8", maxBuffer: 1e9 });
  assert.ok(stdout, stderr);
  assert.deepEqual(JSON.parse(stdout).differences, expected);
});
`;
  return createFiles({ [path]: test, [recordingPath(path)]: textOfRecording(recording) });
}
