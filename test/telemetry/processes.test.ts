import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { projectRoot, scratchDir } from "../support/environment.js";
import { modelServer } from "../support/model-server.js";

/** Runs a program in a project that has the built package, and every other but those left out. */
function program(code, { without = "", flags = [] as string[] } = {}) {
  const dir = scratchDir();
  mkdirSync(join(dir, "node_modules"));
  for (const name of readdirSync(join(projectRoot, "node_modules")).filter((name) => name !== without))
    symlinkSync(join(projectRoot, "node_modules", name), join(dir, "node_modules", name));
  for (const name of ["dist", "package.json"])
    cpSync(join(projectRoot, name), join(dir, "node_modules/tsmanus", name), { recursive: true });
  writeFileSync(join(dir, "main.mjs"), code);
  return promisify(execFile)(process.execPath, [...flags, "main.mjs"], { cwd: dir, env: { PATH: process.env.PATH } });
}

it("the library prints nothing by itself, whatever goes wrong", async () => {
  const server = await modelServer(({ body, index }, response) => {
    if (index < 30 && index % 2 === 0) return response.writeHead(429, { "retry-after": "0" }).end("{}");
    if (body.messages.at(-1).role === "tool") throw new Error("refused");
    const calls = ["throws", "hangs", "nonesuch", "remember"].map((name) => ({ name, arguments: { text: "a fact" } }));
    return { calls };
  });
  const output = await program(`
    import assert from "node:assert/strict";
    import { createRuntime } from "tsmanus";
    import { generalAgent } from "tsmanus/manus";
    import { longTermMemory } from "tsmanus/memory";
    import { openaiCompatible } from "tsmanus/models";
    import { openTelemetry } from "tsmanus/telemetry";

    const fail = () => Promise.reject(new Error("broken"));
    const base = { description: "", input: { type: "object" }, effect: "read", retry: { delayMs: 1 } };
    const tools = [
      { ...base, name: "throws", execute: fail },
      { ...base, name: "hangs", timeoutMs: 5, execute: () => new Promise(() => {}) },
    ];
    const model = openaiCompatible({ baseURL: "${server.baseURL}", model: "m" });
    const memory = longTermMemory({ embedder: { id: "broken", embed: fail } });
    const runtime = createRuntime({
      agents: [{ ...generalAgent({ model, tools }), memory }],
      extensions: [openTelemetry(), { name: "deaf", onEvent: fail }],
    });
    const results = await Promise.all(Array.from({ length: 30 }, () => runtime.run("manus", "a fact")));
    assert(results.every(({ reason }) => reason === "model_error"));
    await runtime.erase({ tenant: "default" });
    await runtime.close();`);
  expect(output).toEqual({ stdout: "", stderr: "" });
  expect(JSON.stringify(server.requests)).toContain("Remembered");
});

it("without @opentelemetry/api, logs go to standard error, and tracing says what to install", async () => {
  const { stdout, stderr } = await program(
    `import { createRuntime } from "tsmanus";
    import { openTelemetry, structuredLogs } from "tsmanus/telemetry";
    import { scriptedModel } from "tsmanus/testing";

    const runtime = createRuntime({ agents: [{ name: "a", model: scriptedModel(["ok"]) }], extensions: [structuredLogs()] });
    await runtime.run("a", "go");
    try {
      openTelemetry();
    } catch ({ code, message }) {
      console.log(code, message);
    }
    process.exit();`,
    { without: "@opentelemetry" },
  );
  expect(stdout).toMatch(/^missing_dependency .*"npm install @opentelemetry\/api"\.\n$/);
  const lines = stderr.trim().split("\n");
  expect(lines.map((line) => JSON.parse(line).event)).toEqual(["run.started", "model.replied", "run.finished"]);
});

it("nothing holds on to the spans of runs that wait", async () => {
  const { stdout } = await program(
    `import { setTimeout } from "node:timers/promises";
    import { context, trace } from "@opentelemetry/api";
    import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
    import { BasicTracerProvider } from "@opentelemetry/sdk-trace-base";
    import { createRuntime } from "tsmanus";
    import { openTelemetry } from "tsmanus/telemetry";

    const spans = [];
    const watcher = { onStart: (span) => spans.push(new WeakRef(span)), onEnd() {} };
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [watcher] }));
    const message = { role: "assistant", text: "", calls: [{ id: "1", name: "pay", arguments: "{}" }] };
    const pay = { name: "pay", description: "", input: {}, effect: "external", approval: true, execute() {} };
    const agent = { name: "a", model: { id: "m", generate: async () => ({ message }) }, tools: [pay] };
    const runtime = createRuntime({ agents: [agent], extensions: [openTelemetry()] });
    await Promise.all(Array.from({ length: 100 }, () => runtime.run("a", "go")));
    for (let round = 0; round < 3; round++) gc(await setTimeout(10));
    console.log(spans.length, spans.filter((span) => span.deref()).length, (await runtime.requests()).length);
    await runtime.close();`,
    { flags: ["--expose-gc"] },
  );
  expect(stdout).toBe("400 0 100\n");
});
