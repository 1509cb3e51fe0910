import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { BIN } from "./support.js";

test.skipIf(process.platform === "win32")("a fresh build runs as a program, as npx runs it", () => {
  expect(execFileSync(BIN, ["--version"], { encoding: "utf8" })).toMatch(/^\d+\.\d+\.\d+/);
});
