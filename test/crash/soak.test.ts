import { execFile } from "node:child_process";
import { expect, it } from "vitest";
import { projectRoot } from "../support/environment.js";

const SETTINGS = ["--kills", "40", "--seed", "7", "--entries", "120"];

function soak(...flags: string[]): Promise<any> {
  return new Promise((resolve, reject) => {
    execFile(process.execPath, ["scripts/soak.mjs", ...SETTINGS, ...flags], { cwd: projectRoot }, (error, stdout) =>
      stdout ? resolve({ exitCode: error?.code ?? 0, ...JSON.parse(stdout) }) : reject(error),
    );
  });
}

it("keeps every promise through 40 kills at random moments", { timeout: 180_000 }, async () => {
  const { exitCode, seen, broken } = await soak();
  expect(Object.entries(broken).filter(([, count]) => count !== 0)).toEqual([]);
  expect(exitCode).toBe(0);
  expect(seen.settledByReconcile + seen.settledByPerson + seen.writesToldAsUnknown).toBeGreaterThan(0);
  for (const kind of ["workflows", "signals", "sleeps", "cronRuns", "notices"]) expect(seen[kind]).toBeGreaterThan(0);
});

it("finds signals that are used twice once they stay in the store", { timeout: 180_000 }, async () => {
  const { exitCode, broken } = await soak("--without", "signal-once", "--kills", "3");
  expect(broken.signalsUsedTwice).toBeGreaterThan(0);
  expect(exitCode).toBe(1);
});

it("finds repeated effects once interrupted calls are simply run again", { timeout: 180_000 }, async () => {
  const { exitCode, broken } = await soak("--without", "once-only");
  expect(broken.effectsRepeated).toBeGreaterThan(0);
  expect(exitCode).toBe(1);
});
