import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { requires } from "../support/environment.js";
import { BIN } from "./support.js";

test("a fresh build runs as a program, as npx runs it", (context) => {
  requires(context, process.platform !== "win32", "POSIX file modes");
  expect(execFileSync(BIN, ["--version"], { encoding: "utf8" })).toMatch(/^\d+\.\d+\.\d+/);
});
